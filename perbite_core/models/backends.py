"""The table of back ends. A spec listed here can be chosen by its `name` in the settings."""

from typing import Any

from perbite_core.models.fast.specs import PriorSpec, Sam2Spec
from perbite_core.models.large_specs import HunyuanSpec, MogeSpec, Sam3dSpec, Sam3Spec

SegmenterSpec = Sam2Spec | Sam3Spec
ThicknessSpec = PriorSpec
DepthSpec = MogeSpec
GeneratorSpec = HunyuanSpec | Sam3dSpec

ShapeSpec = ThicknessSpec | DepthSpec | GeneratorSpec

PROFILES: dict[str, dict[str, Any]] = {
    "fast": {"segmenter": {"name": "sam2"}, "shape": {"name": "prior"}},
    "paper": {"segmenter": {"name": "sam3"}, "shape": {"name": "hunyuan3d"}, "check_scale": True},
    "depth": {"segmenter": {"name": "sam3"}, "shape": {"name": "moge"}},
}

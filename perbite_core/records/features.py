"""What a calibration reads of a portion. A run keeps it, so that fitting runs no network."""

from dataclasses import dataclass

from pydantic import ConfigDict, TypeAdapter, with_config

LOOK_SIZE = 384


@with_config(ConfigDict(ser_json_bytes="base64", val_json_bytes="base64"))
@dataclass(frozen=True)
class PortionFeatures:
    dish: int
    food: str | None
    volume_ml: float
    """Before any calibration."""
    area_cm2: float
    """Seen from above."""
    look: bytes
    """The direction of its mean DINOv2 features, as signed bytes. Empty without a photo."""


FEATURES = TypeAdapter(tuple[PortionFeatures, ...])

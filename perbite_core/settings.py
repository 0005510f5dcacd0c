"""How to measure: the named profiles, and a user's changes to them."""

import difflib
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from perbite_core.errors import InputRefused
from perbite_core.models.backends import PROFILES, GeneratorSpec, SegmenterSpec, ShapeSpec
from perbite_core.models.fast.specs import PriorSpec, Sam2Spec
from perbite_core.models.large_specs import MogeSpec
from perbite_core.models.spec import ModelSpec


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    profile: str = "fast"
    segmenter: Annotated[SegmenterSpec, Field(discriminator="name")] = Sam2Spec()
    shape: Annotated[ShapeSpec, Field(discriminator="name")] = PriorSpec()
    prior: PriorSpec = PriorSpec()
    """For finding the dishes. Where it also gives the shape, `shape` serves for both."""
    moge: MogeSpec = MogeSpec()
    """For the scale cues. Where MoGe-2 also gives the shape, `shape` serves for both."""
    check_scale: bool = False
    """Compare a generated mesh's scale with the MoGe-2/PCA cue (Eq. 7)."""
    scale: Literal["plate", "moge"] = "plate"
    """`moge` scales a generated mesh by that cue where the photo has no plate."""
    estimate_diameter: bool = False
    """Take a diameter that the manifest leaves out from MoGe-2."""
    repeats: int = Field(default=1, ge=1, le=32)
    """Generated meshes to average (Eq. 8)."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    crop: Literal["auto", "plate", "food"] = "auto"
    """What a generator is shown. `auto` includes the plate unless the frame cuts off its rim."""
    crop_margin: float = Field(default=0.1, ge=0, le=1)
    bites: bool = False
    """Make a state of each stable segment of a video, and not only of the first and the last."""
    stage_timeout_s: float = Field(default=1800, gt=0)
    """A stage that takes longer is taken to hang."""

    @model_validator(mode="before")
    @classmethod
    def _over_the_profile(cls, given: dict[str, Any]) -> dict[str, Any]:
        profile = str(given.get("profile", "fast")).lower()
        if profile not in PROFILES:
            raise InputRefused(
                f"There is no profile {profile!r}. Choose from {', '.join(PROFILES)}."
            )
        merged = PROFILES[profile] | given | {"profile": profile}
        for role in ("segmenter", "shape"):
            if isinstance(merged[role], dict):
                merged[role] = PROFILES[profile][role] | merged[role]
        return merged

    @model_validator(mode="after")
    def _cue_needs_a_generated_mesh(self) -> Self:
        if self.scale == "moge" and (self.segmenter.needs_plate or not self.generates):
            raise ValueError("--scale moge needs SAM 3 and a generated mesh: add --profile paper")
        return self

    @property
    def generates(self) -> bool:
        return isinstance(self.shape, GeneratorSpec)

    @property
    def estimates_scale(self) -> bool:
        return self.estimate_diameter or self.scale == "moge"

    @property
    def inspector(self) -> PriorSpec:
        prior = self.shape if isinstance(self.shape, PriorSpec) else self.prior
        # One copy of DINOv2 serves, wherever it is named.
        named = getattr(self.segmenter, "dino_weights", None)
        return prior.model_copy(update={"dino_weights": named}) if named else prior

    @property
    def pointer(self) -> Sam2Spec:
        """What outlines a region that a reviewer clicks on."""
        return self.segmenter if isinstance(self.segmenter, Sam2Spec) else Sam2Spec()

    @property
    def shaper(self) -> ShapeSpec:
        return self.inspector if isinstance(self.shape, PriorSpec) else self.shape

    @property
    def depth_model(self) -> MogeSpec:
        return self.shape if isinstance(self.shape, MogeSpec) else self.moge

    def models(self) -> list[ModelSpec]:
        """Every model that measuring a photo may call on."""
        uses_cue = self.generates and (self.check_scale or self.scale == "moge")
        cues = [self.depth_model] if uses_cue or self.estimate_diameter else []
        return list(dict.fromkeys([self.segmenter, self.inspector, self.shaper, *cues]))


def load_settings(
    profile: str | None = None, config: Path | None = None, **changes: Any
) -> Settings:
    """A profile, then a TOML file's changes to it, then the caller's."""
    try:
        written = tomllib.loads(config.read_text("utf-8-sig")) if config else {}
    except (OSError, ValueError) as error:
        raise InputRefused(f"{config} cannot be read as TOML: {error}.") from None
    merged = written | changes | ({"profile": profile} if profile else {})
    try:
        return Settings.model_validate(merged)
    except ValidationError as invalid:
        problems = [_explained(problem) for problem in invalid.errors()]
        raise InputRefused(
            "\n  ".join([f"{config or 'The settings'} cannot be used:", *problems])
        ) from None


def _explained(problem: Any) -> str:
    keys = [str(key) for key in problem["loc"]]
    # Pydantic puts the model's name between a table and its key.
    where = ".".join(keys[::2] if len(keys) == 3 else keys)
    if problem["type"] != "extra_forbidden":
        return f"{where}: {problem['msg']}." if where else f"{problem['ctx']['error']}."
    tables: list[type[BaseModel]] = [Settings] if len(keys) == 1 else [*ModelSpec.__subclasses__()]
    known = {key for table in tables for key in table.model_fields} - {keys[-1]}
    meant = difflib.get_close_matches(keys[-1], known, n=1)
    return f"{where}: there is no such setting." + (f" Did you mean {meant[0]}?" if meant else "")

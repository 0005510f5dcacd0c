"""A calibration as plain data."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from perbite_core.errors import InputRefused
from perbite_core.intake.calibration.design import LOOK, THICKNESS
from perbite_core.records.features import LOOK_SIZE

FORMAT_VERSION = 1
_MOST_BYTES = 50_000_000
_Number = Annotated[float, Field(ge=-50, le=50)]


class _Data(BaseModel):
    model_config = ConfigDict(
        frozen=True, ser_json_bytes="base64", val_json_bytes="base64", allow_inf_nan=False
    )


class Fold(_Data):
    """The fit that leaves some plates out."""

    photos: frozenset[str]
    """The start of the SHA-256 of each of those plates' first photo."""
    looks: bytes
    """A spread of their portions' looks."""
    coefficients: list[_Number]


class Fit(_Data):
    """For grams, or for volumes."""

    plates: int
    error: float = Field(ge=0, le=50)
    """Half a 90% interval in the log, from plates that were left out."""
    shared_error: float = Field(ge=-1, le=1)
    """The correlation between the errors of a meal's first state and a later one."""
    names: list[str]
    centre: list[_Number]
    coefficients: list[_Number]
    folds: list[Fold] = Field(min_length=2)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        widths = {len(one.coefficients) for one in (self, *self.folds)}  # type: ignore[attr-defined]
        is_cut = any(len(one.looks) % LOOK_SIZE for one in self.folds)
        if is_cut or widths != {LOOK.stop + len(self.names)}:
            raise ValueError("its lists are not of one length")
        if len(self.centre) != LOOK.stop - THICKNESS:
            raise ValueError("its centre is not whole")
        return self


class _Versioned(_Data):
    perbite_calibration: int = FORMAT_VERSION


class StudyCalibration(_Versioned):
    networks: str
    """A digest of those that measured its plates."""
    group: str | None = None
    grams: Fit | None = None
    volumes: Fit | None = None


def read_calibration(path: Path) -> StudyCalibration:
    try:
        with path.open("rb") as file:
            text = file.read(_MOST_BYTES).decode("utf-8-sig")
        if _Versioned.model_validate_json(text).perbite_calibration > FORMAT_VERSION:
            raise InputRefused(f"{path} was made by a newer PerBite. Upgrade to use it.")
        return StudyCalibration.model_validate_json(text)
    except OSError as error:
        raise InputRefused(f"{path} cannot be read: {error.strerror}.") from None
    except ValidationError, UnicodeDecodeError:
        raise InputRefused(
            f"{path} is not a calibration, or is damaged. Make one: perbite calibrate RUN --to FILE"
        ) from None

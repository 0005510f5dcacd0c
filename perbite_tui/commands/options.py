"""Arguments and exit statuses that several commands share."""

from enum import IntEnum
from pathlib import Path
from typing import Annotated

import typer


class Exit(IntEnum):
    MEASURED = 0
    ERROR = 1
    REFUSED = 2
    SOME_FAILED = 3


Run = Annotated[Path, typer.Argument(metavar="RUN", help="The folder given to `run --out`.")]
Profile = Annotated[
    str | None, typer.Option(metavar="NAME", help="fast (default), paper or depth.")
]
Config = Annotated[Path | None, typer.Option(metavar="FILE", help="TOML changes to the profile.")]
Address = Annotated[
    str | None,
    typer.Option(
        "--address", metavar="ADDRESS", help="A Ray cluster to use, or `auto` on its head."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]

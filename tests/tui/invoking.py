"""The `perbite` command, called in this process."""

import contextlib
import io
from dataclasses import dataclass
from unittest import mock

import pytest

from perbite_tui.cli import main


@dataclass(frozen=True)
class Outcome:
    status: int
    out: str
    err: str


def perbite(*arguments: object) -> Outcome:
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch("sys.argv", ["perbite", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as exit,
    ):
        main()
    return Outcome(int(exit.value.code or 0), out.getvalue(), err.getvalue())

"""`python -m perbite_tui` is the `perbite` command."""

from perbite_tui.cli import program

program()

"""Users' text, made safe for where it is shown."""

import re

_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """With the characters that would steer a terminal spelt out. Line breaks stay."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)


def shown(value: object) -> str:
    """One cell of a table for people, on one line."""
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.2f}" if value == 0 or abs(value) >= 0.01 else f"{value:.2g}"
    if isinstance(value, list | tuple):
        return ", ".join(shown(one) for one in value)
    return printable(str(value)).replace("\n", "\\n")


def inert(text: str) -> str:
    """For a CSV cell, which a spreadsheet would run if it began like a formula."""
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text

"""`foods`."""

from dataclasses import asdict
from typing import Annotated

import typer

from perbite_core.errors import PerBiteError
from perbite_tui.commands.options import Json
from perbite_tui.output import print_json, print_table, say

_NUTRIENTS = "kcal", "protein_g", "carbohydrate_g", "fat_g"


def foods(
    words: Annotated[list[str], typer.Argument(metavar="WORDS", help="In English, or a code.")],
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="The most to show.")] = 20,
    as_json: Json = False,
) -> None:
    """Find the food_code of a food in USDA's FNDDS, with its density and its values for 100 g."""
    from perbite_core.nutrition.usda import search

    found = search(" ".join(words))
    if not found:
        raise PerBiteError(
            "No food has all of those words. Try fewer, as an American would say it."
        )
    if as_json:
        print_json(list(map(asdict, found[:limit])))
    else:
        rows = [
            [one.food_code, one.description, one.density_g_per_ml]
            + [one.per_100g[name] for name in _NUTRIENTS]
            for one in found[:limit]
        ]
        print_table(["food_code", "description", "g_per_ml", *_NUTRIENTS], rows)
    if len(found) > limit:
        say(f"{len(found) - limit} more. Add a word, or raise --limit.")

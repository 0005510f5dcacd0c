"""Names that reviewers gave, for the next launch of their run."""

from dataclasses import replace

from perbite_core.inputs.foods import FoodTable
from perbite_core.inputs.naming import folded
from perbite_core.records.study import Examples
from perbite_core.store.folder import RunFolder
from perbite_core.store.reviews import ReviewLog, standing


def with_reviewers_names(table: FoodTable, run: RunFolder) -> tuple[FoodTable, set[str]]:
    """The table with their examples, and every name that they gave."""
    entries = (one for own in ReviewLog(run).by_item().values() for one in standing(own))
    named = [
        (one.made.name, one.made.example_path) for one in entries if one.made and one.made.name
    ]
    spelt = {
        name: own.food if (own := table.foods.get(folded(name))) else name for name, _ in named
    }
    photos = [(spelt[name], run.path / path) for name, path in named if path]
    if photos := [one for one in photos if one[1].exists()]:
        table = replace(table, examples=Examples((*table.examples.photos, *dict.fromkeys(photos))))
    return table, set(spelt.values())

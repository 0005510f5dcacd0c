"""A study as the journal's first lines: a place and a key for each of its states."""

from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from perbite_core.execution.hashes import file_hashes
from perbite_core.execution.keys import key_of
from perbite_core.records.blobs import Blob
from perbite_core.records.study import MAX_STATES, Item, Menu, Serving, State, Study
from perbite_core.store.folder import RunFolder
from perbite_core.store.journal import state_counts
from perbite_core.store.schema import InputFile, Line, Planned, line_of

_NO_SERVING = Serving()


class Plan:
    def __init__(
        self,
        run: RunFolder,
        study: Study,
        method_key: str,
        *,
        bites: bool,
        also_read: Callable[[Item], object] | None,
        tell: Callable[[str], None],
    ) -> None:
        """`also_read` gives what else an item's results depend on."""
        self._method_key, self._also_read = method_key, also_read
        paths = {path for item in study.items for one in item.states for path in _files(item, one)}
        examples = {item.menu.examples for item in study.items}
        paths |= {path for one in examples for _, path in one.photos}
        self._hashes = file_hashes(run, paths, tell)
        self._menu_keys: dict[Menu, str] = {}
        found_before = state_counts(run) if bites else {}
        self.numbered_items: list[tuple[Item, int]] = []
        """Each with the `state_id` of its first state."""
        first_id = 0
        for item in study.items:
            places = len(item.states)
            if item.video and bites:
                # How many states a video has is known only once it has been watched.
                count, places = found_before.get(self._key(item), 2), MAX_STATES
                item = replace(
                    item, states=tuple(replace(item.states[0], name=str(n)) for n in range(count))
                )
            self.numbered_items.append((item, first_id))
            first_id += places

    def file(self, path: Path) -> Blob:
        return Blob(path.name, path, self._hashes[path])

    def lines(self, item: Item, first_id: int) -> list[Line]:
        item_key = self._key(item)
        return [
            line_of(
                Planned(
                    first_id + position,
                    item_key,
                    item.name,
                    state.name,
                    position,
                    state.labels,
                    state.truth.volume_ml,
                    None if item.serving == _NO_SERVING else item.serving,
                    tuple(InputFile(path.name, self._hashes[path]) for path in _files(item, state)),
                    state.truth.weight_g,
                    item.menu.names,
                )
            )
            for position, state in enumerate(item.states)
        ]

    def _key(self, item: Item) -> str:
        """Of all that the item's results depend on, which labels and servings are not."""
        observed: Any
        if item.video:
            observed = self.file(item.video.path), item.video.focal_35mm
        else:
            observed = [self._observed(state) for state in item.states]
        also = self._also_read and self._also_read(item)
        return key_of(self._method_key, item.sizes, observed, self._menu_key(item.menu), also)

    def _menu_key(self, menu: Menu) -> str:
        """One name for the whole item is as a label is."""
        if menu not in self._menu_keys:
            examples = [(name, self._hashes[path]) for name, path in menu.photos]
            self._menu_keys[menu] = "" if menu.is_one_food else key_of(menu.names, examples)
        return self._menu_keys[menu]

    def _observed(self, state: State) -> list[Any]:
        def blobs(*files: Path | Blob | None) -> list[Blob | None]:
            return [self.file(one) if isinstance(one, Path) else one for one in files]

        views = [(v.focal_35mm, v.depth_unit_mm, blobs(*v.files())) for v in state.views]
        return [state.name, views, blobs(state.mesh, state.truth.mesh)]


def study_record(study: Study) -> dict[str, Any]:
    """What a run's relations need to know of the whole study."""
    return {
        "label_names": study.label_names,
        "nutrient_names": study.nutrient_names,
        "foods": list(map(asdict, study.foods)),
    }


def _files(item: Item, state: State) -> list[Path]:
    return [item.video.path] if item.video else state.files()

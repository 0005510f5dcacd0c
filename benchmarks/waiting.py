"""Stand-in stages that only wait, behind the real pipeline, scheduler and store."""

import pickle
import time
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from pathlib import Path

from perbite_core.execution.inline import InlineRunner
from perbite_core.pipeline import measure_item
from perbite_core.records.blobs import Blob
from perbite_core.records.study import Item, Sizes, State, View
from tests.drawn import DIAMETER_MM, draw, stand_in_settings


def record_outputs(folder: Path, blob_bytes: int) -> Path:
    """What each real stage returns for one drawn meal, with its files cut to a size."""
    outputs = {}

    class Recorder(InlineRunner):
        async def __call__(self, stage, *args):
            outputs[stage.__name__] = stage(*args)
            return outputs[stage.__name__]

        async def on_demand(self, name, stage, *args):
            return await self(stage, *args)

    class Cutter(pickle.Pickler):
        def reducer_override(self, value):
            if not isinstance(value, Blob):
                return NotImplemented
            return Blob, (value.name, value.read()[:blob_bytes])

    view = View(draw(folder / "meal.png", 40))
    item = Item("meal", (State("before", (view,)), State("after", (view,))), Sizes(DIAMETER_MM))
    Recorder.finish(measure_item(item, stand_in_settings(), [Recorder()] * 2))
    Cutter(buffer := BytesIO()).dump(outputs)
    (folder / "outputs.pickle").write_bytes(buffer.getvalue())
    return folder / "outputs.pickle"


def wait(name: str, outputs: str, seconds: float, *inputs: object) -> object:
    time.sleep(seconds)
    return _recorded(outputs)[name]


@cache
def _recorded(path: str) -> dict[str, object]:
    return pickle.loads(Path(path).read_bytes())


@dataclass(frozen=True)
class Reading:
    wall_s: float
    driver_cpu_s: float
    loop_cpu_s: float
    busy_s: float
    states: int


def waiting_scheduler(outputs: Path, stage_s: float, workers: int, readings: list[Reading]):
    """Puts all stages in one pool. Reads the clocks once it is full, and before it drains."""
    from perbite_ray.placement import place
    from perbite_ray.scheduler import Scheduler

    class WaitingScheduler(Scheduler):
        def __init__(self, launch, placement, *, remote):
            super().__init__(launch, place([], []), remote=False)
            self._busy_s = 0.0

        async def execute(self, stage, args, rank, started):
            inputs = (stage.__name__, str(outputs), stage_s, *args)
            finished = await super().execute(wait, inputs, rank, started)
            self._busy_s += finished.seconds
            left = self._launch.remaining_states
            if len(readings) == 1 and left <= 8 * workers:
                self._read(left)
            if not readings and sum(bool(one.device) for one in self._geometry.slots) == workers:
                self._read(left)
            return finished

        def _read(self, left):
            clocks = time.perf_counter(), time.process_time(), time.thread_time()
            readings.append(Reading(*clocks, self._busy_s, -left))

    return WaitingScheduler

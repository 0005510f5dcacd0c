"""The same decisions from `perbite watch`."""

from perbite_core import query
from tests.stored_runs import finished_run, meal
from tests.tui.test_dashboard import asynchronous, watching


@asynchronous
async def test_a_pair_is_decided_on_by_keys(tmp_path):
    run = finished_run(tmp_path, meal("lunch", {"rice": (200, 100), "fish": (100, 20)}))
    async with watching(run) as user:
        await user.sees("> lunch 300.0 120.0 180.0 60% ok")
        await user.press("enter")
        await user.sees("2 fish 100.00 20.00 80%")
        await user.press("2", "p")
        await user.sees("How much of fish was eaten")
        await user.submits("half")
        await user.sees("from 0 to 100%")
        await user.press("u")
        await user.sees("2 fish 100.00 100.00 0%", "fish: untouched")
        await user.press("q")
        await user.sees("> lunch 300.0 200.0 100.0 33% ok corrected")
    assert query(run.path, "SELECT food, decision FROM reviews").rows == [("fish", "untouched")]

"""Decisions through later launches of their run."""

import pytest

from perbite_core.review.cases import reviewed_meal
from perbite_core.review.desk import Desk
from perbite_core.review.outlining import Outliner, Stroke
from perbite_core.store.folder import RunFolder
from perbite_core.store.reviews import Decision
from tests import drawn
from tests.ray.lab import picture
from tests.tui.invoking import perbite


def test_they_follow_a_new_measurement_and_lapse_with_a_new_photo(lab):
    lab.serve(4).run()
    desk = Desk(run := RunFolder(lab.out))
    outliner = Outliner(run, drawn.stand_in_settings())
    desk.decide("meal0", Decision("share_eaten", "food 1", share=0.25))
    desk.decide("meal1", Decision("all_eaten"))
    side = reviewed_meal(desk, "meal2").sides[1]
    halved = outliner.outlines(side, None, Stroke(((0.7, 0.2), (0.7, 0.8)), False, 0.2))
    desk.decide("meal2", Decision("outline", "food 1", "after", outlines=halved, scale_mm=240))
    example = outliner.example(reviewed_meal(desk, "meal2").sides, "food 1")
    desk.decide("meal2", Decision("rename", "food 1", name="jelly", example_path=example))
    desk.close()
    assert halved[0].size == pytest.approx(side.size() / 2, rel=0.1)

    for row in lab.rows.values():
        row["plate_diameter_mm"] = 480
    lab.write_manifest()
    lab.photo(1, "after").write_bytes(picture(1, "after", 30))
    lab.run()
    assert perbite("prune", lab.out).status == 0

    statuses = lab.sql("SELECT review_status FROM intake")
    assert statuses == [("corrected",), (None,), ("corrected",), (None,)]
    assert lab.sql("SELECT in_force FROM reviews") == [(True,), (False,), (True,), (True,)]
    share, stale, redrawn, _ = lab.sql("SELECT consumed_share, after_ml FROM pairs")
    assert share == pytest.approx((0.25, 0.75 * lab.volumes()[0]))
    assert stale[1] == lab.volumes()[3]
    assert redrawn[1] == pytest.approx(8 * halved[0].size)
    assert lab.sql("SELECT DISTINCT food FROM food_intake") == [("jelly",)]

"""Calibrates on Nutrition5k's weighed plates with days kept apart, and scores the grams.

python -m benchmarks.weights DATA WORK
"""

from pathlib import Path

from benchmarks.accuracy import MANIFESTS, main, run
from perbite_core import query
from perbite_core.evaluation.calibrating import calibrate

FIGURES = {
    "MAE % of the mean; concordance; intervals cover %": """
        SELECT scope, mae_percent, concordance, coverage FROM weight_metrics
        WHERE n > 0 AND scope != 'all'""",
    "eaten, mean error in the share; in grams over those served": """
        SELECT avg(abs(coalesce(consumed_g / served_g - true_g / true_weight_g, 1))),
            avg(abs(coalesce(error_g / true_weight_g, 1)))
        FROM weight_comparisons JOIN intake USING (item)
        JOIN (SELECT item, true_weight_g FROM states WHERE position = 0) USING (item)
        WHERE scope = 'consumed' HAVING count(*) > 0""",
    "states with unfamiliar food": "SELECT count_if('unfamiliar_food' IN flags) FROM states",
}


def report_weights(data: Path, out: Path) -> None:
    manifest, file = data / MANIFESTS["nutrition5k"], out.with_suffix(".json")
    run(manifest, out)
    found = calibrate(out, "day")
    file.write_text(found.calibration.model_dump_json())
    for plates, _, percent in found.accounts[0].curve.rows:
        print(f"  from {plates} plates: {percent:.1f}%")
    for source, own in ((manifest, out), (manifest.with_name("pairs.csv"), out.with_name("pairs"))):
        run(source, own, "--calibration", str(file))
        for figure, sql in FIGURES.items():
            for row in query(own, sql).rows:
                print(f"  {figure}:", *(f"{x:.3f}" if type(x) is float else x for x in row))


if __name__ == "__main__":
    main({"nutrition5k": report_weights}, __doc__)

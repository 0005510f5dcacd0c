"""Makes the shipped food table from USDA's FNDDS "At A Glance" workbooks.

python -m training.usda FOLDER
"""

import csv
import gzip
import io
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import openpyxl

from perbite_core.nutrition.usda import TABLE

_NUTRIENTS = {
    "kcal": "Energy (kcal)",
    "protein_g": "Protein (g)",
    "carbohydrate_g": "Carbohydrate (g)",
    "sugars_g": "Sugars, total (g)",
    "fibre_g": "Fiber, total dietary (g)",
    "fat_g": "Total Fat (g)",
    "saturated_fat_g": "Fatty acids, total saturated (g)",
    "water_g": "Water (g)",
    "sodium_mg": "Sodium (mg)",
    "potassium_mg": "Potassium (mg)",
    "calcium_mg": "Calcium (mg)",
    "phosphorus_mg": "Phosphorus (mg)",
    "magnesium_mg": "Magnesium (mg)",
    "iron_mg": "Iron (mg)",
    "zinc_mg": "Zinc (mg)",
    "vitamin_a_mcg": "Vitamin A, RAE (mcg_RAE)",
    "vitamin_b12_mcg": "Vitamin B-12 (mcg)",
    "vitamin_c_mg": "Vitamin C (mg)",
    "vitamin_d_mcg": "Vitamin D (D2 + D3) (mcg)",
    "folate_mcg": "Folate, DFE (mcg_DFE)",
}
_AS_SERVED = r"(, (cooked|NFS))?( \((no ice|8 fl oz)\))?"
_MEASURES_ML = {"cubic inch": 16.387, "fl oz": 29.574, "cup": 236.588}
"""Best first: a cup's weight takes in the air between pieces."""
_WHOLE = r"1 (small|medium|large|whole|fruit)(?! .*(order|can|container|cup|bag|serving))"
_AIRLESS_G_PER_ML = 0.85


def density_of(weights_g: dict[str, float]) -> tuple[float, str] | None:
    """From a food's portions, and the measure used.

    A dry or diced measure does not fit, nor does a cup of what is served whole, as an apple is.
    """
    comes_whole = any(re.match(_WHOLE, portion) for portion in weights_g)
    for measure, volume_ml in _MEASURES_ML.items():
        for portion, weight_g in weights_g.items():
            if weight_g and re.fullmatch(f"1 {measure}{_AS_SERVED}", portion):
                density = round(weight_g / volume_ml, 3)
                is_airy = measure == "cup" and comes_whole and density < _AIRLESS_G_PER_ML
                return None if is_airy else (density, measure)
    return None


def _records(folder: Path, title: str) -> Iterator[dict[str, Any]]:
    (path,) = folder.glob(f"*{title}.xlsx")
    sheet = openpyxl.load_workbook(path, read_only=True).worksheets[0]
    header, *rows = sheet.iter_rows(min_row=2, values_only=True)
    headings = [" ".join(str(one).split()) for one in header]
    return (dict(zip(headings, row, strict=True)) for row in rows if row[0])


def main(folder: Path) -> None:
    portions: dict[int, dict[str, float]] = {}
    for one in _records(folder, "Portions and Weights"):
        own = portions.setdefault(one["Food code"], {})
        own[one["Portion description"]] = one["Portion weight (g)"]
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(["food_code", "description", "density_g_per_ml", "measure", *_NUTRIENTS])
    for one in _records(folder, "Nutrient Values"):
        density = density_of(portions.get(one["Food code"], {})) or (None, None)
        values = (one[heading] for heading in _NUTRIENTS.values())
        writer.writerow([one["Food code"], one["Main food description"], *density, *values])
    TABLE.write_bytes(gzip.compress(text.getvalue().encode(), mtime=0))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""`run`, `measure` and `demo`."""

import shlex
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from perbite_core.errors import PerBiteError
from perbite_tui.commands.options import Address, Config, Exit, Json, Profile
from perbite_tui.detaching import fork_detachable
from perbite_tui.output import print_json, print_table, say

if TYPE_CHECKING:
    from perbite_core.settings import Settings

Diameter = Annotated[
    str | None,
    typer.Option(
        metavar="LENGTH",
        help="Of the largest round dish, across its outer rim: 24cm, 240mm or 9.5in. "
        "`auto` estimates it with MoGe-2.",
    ),
]
Tableware = Annotated[
    Path | None, typer.Option(metavar="TABLE", help="The shapes and sizes of the study's dishes.")
]
Foods = Annotated[
    Path | None,
    typer.Option(metavar="TABLE", help="The menu: example photos, portions, densities, nutrients."),
]
Calibration = Annotated[
    Path | None, typer.Option(metavar="FILE", help="From `perbite calibrate`: it gives grams.")
]
CameraHeight = Annotated[
    str | None,
    typer.Option(metavar="LENGTH", help="From lens to table, for one that looks straight down."),
]
Scale = Annotated[
    str | None,
    typer.Option(metavar="CUE", help="`moge` estimates the scale where there is no plate."),
]
_STATE_FIELDS = (
    "state status volume_ml raw_volume_ml volume_low_ml volume_high_ml flags error scale_source "
    "focal_source plate_depth_source plate_diameter_mm plate_depth_mm focal_35mm elevation_deg "
    "evidence inedible_ml weight_g"
)
_DISH_FIELDS = (
    "dish kind tableware volume_ml flags error scale_source length_mm width_mm depth_mm "
    "depth_source"
)
_FOOD_FIELDS = (
    "food before_ml after_ml consumed_ml consumed_share served_g consumed_g wasted_g consumed_kcal "
    "missing"
)


def run(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="INPUT", help="A folder of photos or videos, or a CSV or xlsx manifest."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="RUN", help="A new folder, or a run to resume.")],
    plate_diameter: Diameter = None,
    tableware: Tableware = None,
    camera_height: CameraHeight = None,
    profile: Profile = None,
    config: Config = None,
    scale: Scale = None,
    bites: Annotated[
        bool, typer.Option("--bites", help="Give a pair for each bite of a video.")
    ] = False,
    foods: Foods = None,
    calibration: Calibration = None,
    address: Address = None,
    detach: Annotated[
        bool, typer.Option("--detach", help="Carry on in the background once all is checked.")
    ] = False,
) -> None:
    """Measure every meal of a study, or resume doing so."""
    leave_terminal = _fork(out) if detach else lambda: None

    import perbite_ray
    from perbite_tui.progress import progress_bar
    from perbite_tui.summary import print_summary

    settings, diameter = _settings(profile, config, plate_diameter, scale)
    settings = settings.model_copy(update={"bites": bites or settings.bites})
    try:
        with progress_bar() as advance:
            observer = perbite_ray.Observer(say, advance, leave_terminal)
            perbite_ray.run(
                source,
                out,
                diameter,
                settings=settings,
                foods=foods,
                tableware=tableware,
                camera_height_mm=camera_height,
                calibration=calibration,
                address=address,
                observer=observer,
            )
    except KeyboardInterrupt:
        raise PerBiteError(
            "Stopped. What was finished is kept, and the same command resumes."
        ) from None
    raise typer.Exit(Exit.SOME_FAILED if print_summary(out).failed else Exit.MEASURED)


def measure(
    photos: Annotated[
        list[Path], typer.Argument(metavar="PHOTO...", help="One meal's states, in order.")
    ],
    plate_diameter: Diameter = None,
    tableware: Tableware = None,
    pieces: Annotated[
        str | None, typer.Option(metavar="NAMES", help="This meal's tableware, parted by `;`.")
    ] = None,
    foods: Foods = None,
    calibration: Calibration = None,
    served: Annotated[
        str, typer.Option(metavar="NAMES", help="This meal's foods, parted by `;`.")
    ] = "",
    leftovers: Annotated[
        bool, typer.Option("--leftovers", help="The only photo was taken after the meal.")
    ] = False,
    camera_height: CameraHeight = None,
    plate_depth: Annotated[
        str | None, typer.Option(metavar="LENGTH", help="From rim to floor, if it is known.")
    ] = None,
    depth_image: Annotated[
        list[Path] | None, typer.Option(metavar="PNG", help="16-bit. Give one for each photo.")
    ] = None,
    depth_unit: Annotated[
        str, typer.Option(metavar="LENGTH", help="One step of a depth image.")
    ] = "1mm",
    focal_35mm: Annotated[
        float | None, typer.Option(metavar="MM", help="If the photos have no EXIF.")
    ] = None,
    profile: Profile = None,
    config: Config = None,
    scale: Scale = None,
    as_json: Json = False,
) -> None:
    """Measure one meal at once, keeping no files."""
    from perbite_core import api

    settings, diameter = _settings(profile, config, plate_diameter, scale)
    measured = api.measure(
        photos,
        diameter,
        tableware=tableware,
        pieces=pieces,
        foods=foods,
        calibration=calibration,
        served=served,
        leftovers=leftovers,
        camera_height_mm=camera_height,
        plate_depth_mm=plate_depth,
        depth_images=depth_image or (),
        depth_unit_mm=depth_unit,
        focal_35mm=focal_35mm,
        settings=settings,
        on_message=say,
    )
    states = [
        {"photo": str(photo)} | {name: getattr(state, name) for name in _STATE_FIELDS.split()}
        for photo, state in zip(photos, measured.states, strict=True)
    ]
    dishes = [
        {"state": state.state} | {name: getattr(dish, name) for name in _DISH_FIELDS.split()}
        for state in measured.states
        for dish in state.dish_results
    ]
    pairs = [asdict(pair) for pair in measured.pairs]
    if as_json:
        by_food = {"foods": measured.foods, "intake": measured.intake}
        print_json({"states": states, "pairs": pairs, "dishes": dishes} | by_food)
    else:
        _print_columns(
            states, "photo state volume_ml volume_low_ml volume_high_ml weight_g flags error"
        )
        if len(dishes) > len(states) or any(one["kind"] not in ("plate", None) for one in dishes):
            print()
            _print_columns(dishes, "state dish kind tableware length_mm depth_mm volume_ml error")
        if foods or calibration or max(len(one.food_results) for one in measured.states) > 1:
            print()
            _print_columns(measured.foods, _FOOD_FIELDS)
        is_unknown = [one["consumed_share"] is None for one in pairs]
        if any(is_unknown) and (reason := measured.intake["missing_reason"]):
            say(f"What was eaten is unknown. {reason}")
        if not all(is_unknown):
            print()
            _print_columns(
                pairs,
                "before_state after_state consumed_ml consumed_low_ml consumed_high_ml "
                "consumed_share",
            )
    raise typer.Exit(
        Exit.SOME_FAILED if any(one.error for one in measured.states) else Exit.MEASURED
    )


def demo(
    out: Annotated[Path, typer.Option(metavar="RUN", help="Where the results go.")] = Path(
        "demo-run"
    ),
) -> None:
    """Measure the rendered meals that come with PerBite."""
    say("The demo's pictures are rendered, so their true volumes are known.")
    folder = Path(__file__).parents[1] / "demo"
    run(folder / "manifest.csv", out, tableware=folder / "tableware.csv")


def _fork(out: Path) -> Callable[[], None]:
    """Returns only in the process that carries out the run."""
    log = out / "logs" / "console.log"
    detach = fork_detachable()
    if callable(detach):
        return lambda: detach(log)
    if detach is None:
        name = shlex.quote(str(out))
        say(
            f"The run goes on in the background, and writes its messages to {log}.\n"
            f"  perbite watch {name}\n  perbite status {name}\n  perbite stop {name}"
        )
    raise typer.Exit(detach or 0)


def _settings(
    profile: str | None, config: Path | None, diameter: str | None, scale: str | None
) -> tuple[Settings, str | None]:
    from perbite_core.settings import load_settings

    changes: dict[str, Any] = {"scale": scale.lower()} if scale else {}
    if diameter and diameter.lower() == "auto":
        changes["estimate_diameter"], diameter = True, None
    return load_settings(profile, config, **changes), diameter


def _print_columns(records: list[dict[str, Any]], names: str) -> None:
    filled = [name for name in names.split() if any(one[name] not in (None, ()) for one in records)]
    print_table(filled, [[one[name] for name in filled] for one in records])

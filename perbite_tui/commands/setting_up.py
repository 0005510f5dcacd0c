"""`doctor`, `fetch` and `marker`."""

from pathlib import Path
from typing import Annotated

import typer

from perbite_tui.commands.options import Address, Config, Exit, Profile
from perbite_tui.output import say
from perbite_tui.text import printable


def doctor(profile: Profile = None, config: Config = None, address: Address = None) -> None:
    """Say what each profile lacks here or on a cluster, and how to get it."""
    from perbite_core.execution.provenance import versions
    from perbite_core.models.backends import PROFILES
    from perbite_core.settings import load_settings
    from perbite_ray.readiness import diagnose

    chosen = load_settings(profile, config)
    others = (
        [] if profile or config else [load_settings(p) for p in PROFILES if p != chosen.profile]
    )
    print(", ".join(f"{name} {version}" for name, version in versions().items()))
    machines, verdicts = diagnose([chosen, *others], address)
    for machine in machines:
        print(printable(str(machine)))
    for settings, verdict in zip([chosen, *others], verdicts, strict=True):
        print(f"\n{settings.profile}: {'cannot run' if verdict.obstacles else 'ready'}")
        for kind, lines in (("missing", verdict.obstacles), ("note", verdict.notes)):
            for line in lines:
                print(printable(f"  {kind}: {line}"))
    raise typer.Exit(Exit.ERROR if verdicts[0].obstacles else Exit.MEASURED)


def marker(
    to: Annotated[Path, typer.Option(metavar="FILE", help="The PDF to write.")] = Path(
        "marker.pdf"
    ),
) -> None:
    """Write a printable card, which gives the scale of any photo that it is in."""
    from perbite_core.errors import InputRefused
    from perbite_core.reporting.marker_page import marker_pdf
    from perbite_tui.safe_write import staged_into

    if to.suffix.lower() != ".pdf":
        raise InputRefused("The card is a PDF. Give --to a name that ends in .pdf.")
    with staged_into(to.parent) as staging:
        (staging / to.name).write_bytes(marker_pdf())
    print(printable(f"Wrote {to}. Print it at 100%, and check its size with a ruler."))


def fetch(profile: Profile = None, config: Config = None) -> None:
    """Download a profile's weights ahead of time, for use offline."""
    from perbite_core.models.loaded import fetch_models, weights_of
    from perbite_core.settings import load_settings

    models = load_settings(profile, config).models()
    for note in (spec.licence_note for spec in models if spec.licence_note):
        say(note)
    fetch_models(models, say)
    for weights in weights_of(models):
        print(printable(f"{weights.source}: {weights.fetch()}"))

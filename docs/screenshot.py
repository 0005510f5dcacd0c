"""Draws docs/dashboard.svg from the demo's run.

perbite demo --out demo-run && python docs/screenshot.py demo-run
"""

import asyncio
import re
import sys
from pathlib import Path

from perbite_core.store.board import Board
from perbite_core.store.folder import RunFolder
from perbite_tui.dashboard.app import Dashboard


async def capture(run: Path, rows: int, *keys: str) -> str:
    app = Dashboard(Board(RunFolder(run)))
    async with app.run_test(size=(80, rows)) as pilot:
        for pressed in ((), keys):
            await pilot.press(*pressed)
            for _ in range(3):  # Each answer may lead to a further question.
                await pilot.pause(0.3)
                await app.workers.wait_for_complete()
        svg = app.export_screenshot(title=f"perbite watch {run.name}", simplify=True)
    # The exporter links to web fonts and to its own site.
    return re.sub(r"@font-face \{.*?\}|<!--.*?-->", "", svg, flags=re.DOTALL)


def stacked(screens: list[str]) -> str:
    parts, top, width = [], 0.0, 0.0
    for svg in screens:
        width, height = map(float, re.findall(r'viewBox="0 0 (\S+) (\S+)"', svg)[0])
        parts.append(svg.replace("<svg ", f'<svg y="{top}" width="{width}" height="{height}" ', 1))
        top += height + 12
    frame = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {top:.0f}">'
    return re.sub(r"\n\s+", "\n", "\n".join([frame, *parts, "</svg>\n"]))


if __name__ == "__main__":
    run = Path(sys.argv[1])
    screens = [asyncio.run(capture(run, 13)), asyncio.run(capture(run, 24, "a"))]
    Path(__file__).with_name("dashboard.svg").write_text(stacked(screens), "utf-8")

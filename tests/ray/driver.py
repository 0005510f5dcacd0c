"""The `perbite` command with stand-in models: `python -m tests.ray.driver CONTROL ARGUMENT...`."""

import signal
import sys
from unittest.mock import patch

from perbite_tui.cli import main
from tests.drawn import stand_in_settings
from tests.ray.rigged import RiggedSegmenter

if __name__ == "__main__":
    # Tests that were started in the background, or by nohup, inherit these as ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    settings = stand_in_settings(segmenter=RiggedSegmenter(control=sys.argv.pop(1)))
    with patch("perbite_core.settings.load_settings", return_value=settings):
        main()

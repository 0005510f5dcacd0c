"""`review`."""

import getpass
import logging
import secrets
import signal
import socket
from typing import Annotated

import typer

from perbite_core.errors import InputRefused
from perbite_tui.commands.options import Run
from perbite_tui.output import say


def review(
    run: Run,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="By default, any that is free.")
    ] = 0,
) -> None:
    """Serve a page for checking and correcting a run's meals, to this machine alone."""
    import waitress

    from perbite_core.review.desk import Desk
    from perbite_core.store.folder import RunFolder
    from perbite_tui.review.server import Review, application

    desk, token = Desk(RunFolder(run)), secrets.token_urlsafe(24)
    served = Review(desk)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    try:
        app = application(desk, served, token)
        server = waitress.create_server(app, host="127.0.0.1", port=port, threads=8, ident="")
    except OSError as error:
        raise InputRefused(f"Port {port} cannot be used: {error.strerror}.") from None
    port = server.effective_port
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        say(
            "Open the address below. From another computer, first run there:\n"
            f"  ssh -N -L {port}:127.0.0.1:{port} {getpass.getuser()}@{socket.gethostname()}\n"
            "Each decision is saved at once. Ctrl-C ends the page."
        )
        print(f"http://127.0.0.1:{port}/?token={token}", flush=True)
        served.warm_up()
        server.run()
    finally:
        server.close()
        desk.close()

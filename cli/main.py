"""The `barkforge` command. Each subcommand is the function `command` of the module with its name."""

import atexit
import gc
import io
import os
import signal
import sys
import threading
from importlib import import_module

import typer

from ..api import COMMANDS
from ..core.errors import BarkforgeError
from ..core.stack import with_room

app = typer.Typer(
    help="Generates proven fixed-point C for noise cancelling and source separation in a Bark-scale filter bank.",
    epilog="Exit status: 0 passed, 1 a check or budget failed, 2 bad input or set-up, 3 a fault on a board's link.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _name in COMMANDS:
    app.command(_name)(import_module(f".{_name}", __package__).command)


def main() -> None:
    # The matrices here are small, and a pool of BLAS threads would only slow them down.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing and compiling make millions of objects that stay, and by default each 700 start a search for garbage.
    gc.set_threshold(100_000, 100)
    atexit.register(gc.freeze)  # or the interpreter searches them all again as it ends
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file's name may hold what the terminal's encoding does not.
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, _terminate)
    try:
        with_room(app)
    except BarkforgeError as error:
        _fail(str(error), error.exit_status)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 2)


def _terminate(number: int, _frame: object) -> None:
    """Unwinds as Ctrl-C does, which ends the workers and removes scratch files."""
    # An exception that is raised inside a callback from C is lost.
    backstop = threading.Timer(5, os._exit, [128 + number])
    backstop.daemon = True
    backstop.start()
    sys.exit(128 + number)


def _fail(message: str, status: int) -> None:
    print(f"barkforge: {' '.join(message.splitlines())}", file=sys.stderr)
    sys.exit(status)

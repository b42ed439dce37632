"""The command line. Each command imports what it needs, so that `--help` and `list` start without JAX."""

import errno
import sys
from typing import NoReturn

from echolens.cli.commands import app
from echolens.cli.process import prepare_process
from echolens.cli.streams import plain_streams
from echolens.errors import InputError

BAD_INPUT = 2


def main() -> None:
    prepare_process()
    with plain_streams():
        _run()


def _run() -> None:
    try:
        app(prog_name="echolens")
    except InputError as error:
        _refuse(str(error))
    except MemoryError:
        _refuse("There is not enough memory. Use a shorter `window`, or fewer units.")
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        _refuse("The disk is full. Free some space, and run this again.")


def _refuse(message: str) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(BAD_INPUT)

"""The command line. Each command imports what it needs, so that `--help` and `list` start without JAX."""

import sys

from echolens.cli.commands import app
from echolens.cli.process import prepare_process
from echolens.errors import InputError

BAD_INPUT = 2


def main() -> None:
    prepare_process()
    try:
        app(prog_name="echolens")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
    except MemoryError:
        print("Error: There is not enough memory. Use a shorter `window`, or fewer units.", file=sys.stderr)
        sys.exit(BAD_INPUT)

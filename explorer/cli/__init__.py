"""The `tensor-explorer` command."""

import os
import sys
from collections.abc import Sequence

from explorer.cli import demo, lab, program
from explorer.errors import TensorError


def main(argv: Sequence[str] | None = None) -> int:
    """The exit status is 1 for an error or a failed check, and 2 for a malformed command line."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    try:
        match arguments:
            case ["lab", *rest]:
                status = lab.main(rest)
            case ["demo", *rest]:
                status = demo.main(rest)
            case _:
                status = program.main(arguments or ["--help"])
        sys.stdout.flush()
    except TensorError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as under `| head`; Python would report it again when it flushes on exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return status

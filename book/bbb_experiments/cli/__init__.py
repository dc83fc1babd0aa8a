"""The command ``bbb-reproduce``."""

import os
import sys
from collections.abc import Sequence

from bbb_experiments.cli.parser import PROGRAM, build_parser
from bbb_experiments.errors import UserError

_EXTRAS = {"distributed": "cluster", "dask": "cluster", "jax": "nuts", "numpyro": "nuts"}


def main(argv: Sequence[str] | None = None) -> int:
    """Return the exit status: 0 if all is well, 1 if a check failed, 2 after a mistake, and 130 after Ctrl-C."""
    try:
        arguments = build_parser().parse_args(argv)
        from bbb_experiments.cli import commands

        status = getattr(commands, arguments.command)(arguments)
        sys.stdout.flush()
        return status or 0
    except KeyboardInterrupt:
        print("\nInterrupted. Give the same command again to carry on.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except ModuleNotFoundError as error:
        package = (error.name or "bbb").partition(".")[0]
        if package in ("bbb", "bbb_experiments"):
            raise
        return _fail(f'{package} is missing; in a clone, run: pip install ".[{_EXTRAS.get(package, "experiments")}]"')
    except (UserError, OSError) as error:
        return _fail(str(error))


def _fail(message: str) -> int:
    print(f"{PROGRAM}: error:", *message.split(), file=sys.stderr)
    return 2

"""The commands and their options. Nothing heavy is imported, so ``--help`` answers at once."""

import argparse
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, NoReturn

from bbb_experiments.config import PROFILES
from bbb_experiments.errors import UserError
from bbb_experiments.registry import RESULTS, planned

PROGRAM = "bbb-reproduce"

_SHARED: dict[str, dict[str, Any]] = {
    "--profile": {"metavar": "P", "help": f"{', '.join(PROFILES)} (default: BBB_PROFILE, or recorded)"},
    "--out": {"metavar": "DIR", "help": "the folder for records and figures (default: BBB_OUT, or bbb-results)"},
    "--data": {"metavar": "DIR", "help": "a folder that holds the data sets (default: BBB_DATA, or download them)"},
    "--device": {"metavar": "D", "help": "such as cpu, cuda or cuda:1 (default: BBB_DEVICE, or cpu)"},
    "--jobs": {"metavar": "N", "help": "runs at once, sharing the cores and GPUs (default: BBB_JOBS, or 1)"},
    "--no-fused": {"dest": "fused", "action": "store_false", "default": None, "help": "take the plain training step"},
}
_MACHINE = ("--out", "--data", "--device", "--no-fused")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message} (see {self.prog} --help)")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog=PROGRAM, description='Reproduce "Weight Uncertainty in Neural Networks".', allow_abbrev=False)
    version = next((each.version for each in distributions(name="bbb")), "(not installed)")
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {version}")
    parser.set_defaults(profile=None, out=None, data=None, device=None, jobs=None, fused=None)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, purpose: str, *shared: str) -> argparse.ArgumentParser:
        description = f"{purpose[0].upper()}{purpose[1:]}."
        subparser = commands.add_parser(name, help=purpose, description=description, allow_abbrev=False)
        for option in shared:
            subparser.add_argument(option, **_SHARED[option])
        return subparser

    run = command("run", "write the paper's tables and figures, after training what they need", *_SHARED)
    run.add_argument("names", nargs="*", metavar="RESULT", help=f"{', '.join(RESULTS)} (default: all)")
    run.add_argument("--settings", type=Path, metavar="FILE", help="draw your own runs, from a TOML file as for sweep")
    run.add_argument("--images", metavar="NAME", help="fashion-mnist, or a folder of your images in MNIST's format")

    status = command("status", "list a profile's runs by state, and name damaged records", "--profile", *_MACHINE)
    status.add_argument("names", nargs="*", metavar="EXPERIMENT", help=f"{', '.join(planned())} (default: all)")

    verdicts = command("verdicts", "judge each of the paper's claims by the records", *_SHARED)
    verdicts.add_argument(
        "--json",
        action="store_true",
        help="print a list of {id, verdict, paper, ours, within_noise}",
    )

    verify = command("verify", "check that this code still gives the shipped records' numbers", *_MACHINE)
    verify.add_argument("names", nargs="*", metavar="NAME", help="experiments or records' keys (default: all)")
    verify.add_argument("--sample", type=_count, metavar="N", help="retrain just N of each experiment; 0 needs no data")
    verify.add_argument("--seed", type=_count, default=0, metavar="S", help="chooses the sample (default: 0)")
    verify.add_argument("--strict", action="store_true", help="fail if a record is not comparable")
    verify.add_argument("--records", type=Path, metavar="DIR", help="check these in place of the shipped records")

    sweep = command("sweep", "run a grid of settings and rank them, without test data", *_MACHINE, "--jobs")
    sweep.add_argument("file", nargs="?", type=Path, metavar="FILE", help="a TOML file (default: the paper's grid)")
    sweep.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster, such as tcp://HOST:8786")
    sweep.add_argument("--dry-run", action="store_true", help="print the number of runs and their cost, and stop")
    sweep.add_argument("--top", type=_count, default=10, metavar="N", help="rows of the ranking to print (default: 10)")

    study = command("study", "train the study's runs again, or a slice of them", *_MACHINE, "--jobs")
    study.add_argument("names", nargs="*", metavar="PART", help="such as table1; --dry-run names them (default: all)")
    study.add_argument("--seed", type=_count, metavar="S", help="only the runs with this seed")
    study.add_argument("--dry-run", action="store_true", help="print how many runs are left and their cost, and stop")

    bench = command("bench", "time a training step on this machine", *_MACHINE)
    bench.add_argument("--json", action="store_true", help="print the record's summary")
    bench.add_argument("--tests", type=Path, metavar="FILE", help="record this report of pytest --junitxml too")

    promote = command("promote", "copy finished runs to the records that ship with the book", "--out")
    promote.add_argument("names", nargs="*", metavar="NAME", help="experiments or records' keys (default: all)")
    promote.add_argument("--to", type=Path, metavar="DIR", help="copy them here in place of the package's folder")
    promote.add_argument("--weights", action="store_true", help="copy their trained networks too")
    promote.add_argument("--search", type=Path, metavar="FILE", help="copy none, and write this TOML file's table")
    return parser


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be a whole number, 0 or more, got {text!r}")
    return int(text)

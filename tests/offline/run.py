"""On a GPU machine with no network and no install: the tests on the card and the benchmark, or a part of the study.

It needs the folder that ``make bundle`` wrote. Whatever has finished is in the output folder, even if time runs out.
"""

import argparse
import hashlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[2]
BUNDLE = ROOT / "bundle"
FOR_THE_BENCHMARK = 0.2  # of the time
TAKES_DEVICE = re.compile(r"^ *def \w+\(.*\bdevice\b", re.MULTILINE)  # a test, or a fixture
PASSED = 0, 5  # pytest's statuses: all passed, or none was chosen
CHAPTER_TESTS = "test_papermill_runs_it_in_smoke_from_another_folder", "test_nbval_passes_it"
STOPPED = threading.Event()  # by Ctrl-C or a scheduler's SIGTERM, which then act as the deadline does


def code_digest():
    files = [path for folder in ("bbb", "book", "tests") for path in (ROOT / folder).rglob("*")]
    code = sorted([*(path for path in files if path.suffix in (".py", ".c", ".h")), *ROOT.glob("book/*.ipynb")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in code)).hexdigest()


def jobs():
    """pytest's arguments for each process, the most important first."""
    chapters = sorted(path.stem for path in ROOT.glob("book/*.ipynb"))
    found = [["tests/library/test_fast_gpu.py", "-k", "not builds_for"]]
    found += [[f"tests/book/test_chapters_run.py::{test}[{name}]"] for test in CHAPTER_TESTS for name in chapters]
    files = [path for folder in ("library", "experiments") for path in sorted(ROOT.glob(f"tests/{folder}/test_*.py"))]
    others = (path for path in files if path.name != "test_fast_gpu.py")
    return found + [
        [str(path.relative_to(ROOT)), "--on-device"] for path in others if TAKES_DEVICE.search(path.read_text())
    ]


def python(arguments, deadline, **variables):
    """Its exit status and its output. At the deadline it is killed with all its children, and the status is None."""

    def has_time():
        return time.monotonic() < deadline and not STOPPED.is_set()

    if not has_time():
        return None, ""
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        options = {"stdout": output, "stderr": output, "cwd": ROOT, "env": os.environ | variables}
        process, status = subprocess.Popen([sys.executable, *arguments], start_new_session=True, **options), None
        while status is None and has_time():
            with suppress(subprocess.TimeoutExpired):
                status = process.wait(0.2)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        output.seek(0)
        return status, output.read()


def note(out, text):
    print(text, flush=True)
    with (out / "log.txt").open("a") as log:
        print(text, file=log)


def run_tests(chosen, out, scratch, deadline, workers):
    """Whether all passed. One report of them is kept up to date, in which a job that left none counts as a failure."""
    cases = ElementTree.Element("testsuite")

    def run_job(number, job):
        report = scratch / f"{number}.xml"
        options = [
            "-v",
            "--tb=short",
            "-p",
            "no:cacheprovider",
            f"--junitxml={report}",
            f"--basetemp={scratch}/{number}",
        ]
        variables = {"OMP_NUM_THREADS": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "BBB_REQUIRE_TOOLS": "1"}
        return job, report, *python(["-m", "pytest", *job, *options], deadline, **variables)

    with ThreadPoolExecutor(workers) as pool:
        for future in as_completed([pool.submit(run_job, *each) for each in enumerate(chosen)]):
            job, report, status, output = future.result()
            if status in (*PASSED, 1) and report.exists():
                cases.extend(ElementTree.parse(report).iter("testcase"))
            else:
                file, _, name = job[0].partition("::")
                ElementTree.SubElement(ElementTree.SubElement(cases, "testcase", classname=file, name=name), "error")
            ElementTree.ElementTree(cases).write(out / "tests.xml")
            outcome = "passed" if status in PASSED else "OUT OF TIME" if status is None else "FAILED"
            note(out, f"{outcome}: {job[0]}" + f"\n{output[-4000:]}" * (status not in PASSED))
    return all(case.find("failure") is None and case.find("error") is None for case in cases)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("bbb-results"), help="for log.txt, tests.xml and records.zip")
    parser.add_argument("--minutes", type=float, default=9.5, help="when to stop (default: 9.5)")
    parser.add_argument("--device", default="cuda", help="cpu rehearses it, with the stand-in device")
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="just the tests with this in their names, and no benchmark"
    )
    parser.add_argument("command", nargs=argparse.REMAINDER, help="for bbb-reproduce, such as: study table1 --seed 10")
    given, start = parser.parse_args(), time.monotonic()
    if {"--out", "--minutes"} & set(given.command):
        parser.error(f"--out and --minutes must come before {given.command[0]}")
    if not (digest := BUNDLE / "code.sha256").exists() or digest.read_text() != code_digest():
        sys.exit("error: bundle/ is missing, or is of other code than this; run `make bundle` and copy both again")
    (out := given.out.resolve()).mkdir(parents=True, exist_ok=True)
    work, end = ROOT / "bbb-results", start + 60 * given.minutes  # checkpoints stay there, for the next command
    with tempfile.TemporaryDirectory() as scratch:
        for wheel in BUNDLE.glob("wheels/*.whl"):
            zipfile.ZipFile(wheel).extractall(f"{scratch}/site")
        os.environ["PYTHONPATH"] = os.pathsep.join(map(str, (ROOT, ROOT / "book", BUNDLE, f"{scratch}/site")))
        os.environ |= {"BBB_DEVICE": given.device, "BBB_OFFLINE": "1", "PYTHONUNBUFFERED": "1"}
        tests_end, workers = end - FOR_THE_BENCHMARK * (end - start), len(os.sched_getaffinity(0))
        if given.only:  # a part of the tests makes no record, and leaves that of the whole as it was
            (out := out / "only").mkdir(exist_ok=True)
            chosen = [job for job in jobs() if given.only in job[0]] or sys.exit(f"error: no test has {given.only!r}")
            return int(not run_tests(chosen, out, Path(scratch), end, workers))
        if not given.command:
            run_tests(jobs(), out, Path(scratch), tests_end, workers)
        command = [*(given.command or ["bench", "--tests", out / "tests.xml"]), "--out", work]
        variables = {"BBB_DATA": str(BUNDLE / "data"), "TQDM_DISABLE": "1"}
        status, output = python(["-m", "bbb_experiments.cli", *command], end, **variables)
    note(out, output[-8000:] + f"OUT OF TIME: {command[0]}" * (status is None))
    if (work / "records").exists():
        shutil.make_archive(str(out / "records"), "zip", work / "records")
    return int(status != 0)


if __name__ == "__main__":
    for stop in signal.SIGINT, signal.SIGTERM:
        signal.signal(stop, lambda *_: STOPPED.set())
    sys.exit(main())

"""What ``make test-gpu`` adds to the benchmark's record: how the tests fared on the card."""

from pathlib import Path
from xml.etree import ElementTree

from bbb_experiments.errors import UserError
from bbb_experiments.runs import Record

Tally = dict[str, dict[str, list[str] | int]]  # for each tool, how many "passed" and "skipped", and which "failed"

# The tests that execute a chapter count for the tool that they do it with, and all others for pytest.
CHAPTER_TESTS = {"test_papermill_runs_it_in_smoke_from_another_folder": "papermill", "test_nbval_passes_it": "nbval"}
TOOLS = ("pytest", *CHAPTER_TESTS.values())


def tally(report: Path) -> Tally:
    """Read the file that ``pytest --junitxml`` wrote."""
    try:
        cases = list(ElementTree.parse(report).iter("testcase"))
    except (OSError, ElementTree.ParseError) as error:
        raise UserError(f"{report} is not a report from pytest --junitxml: {error}") from None
    if not cases:
        raise UserError(f"the report {report} holds no test")
    found: dict[str, dict] = {tool: {"passed": 0, "skipped": 0, "failed": []} for tool in TOOLS}
    for case in cases:
        name, marks = case.get("name", ""), {child.tag for child in case}
        counts = found[CHAPTER_TESTS.get(name.partition("[")[0], "pytest")]
        if marks & {"failure", "error"}:
            counts["failed"].append(f"{case.get('classname')}::{name}")
        else:
            counts["skipped" if "skipped" in marks else "passed"] += 1
    return found


def passed(record: Record) -> bool:
    """Whether every tool had its turn, and nothing failed."""
    tests = record.provenance.get("tests")
    return tests is not None and all(tests[tool]["passed"] and not tests[tool]["failed"] for tool in TOOLS)


def outcome(record: Record) -> str:
    """A sentence on how the tests fared."""
    counts = (
        f"under {tool}, {each['passed']} passed, {each['skipped']} were skipped and {len(each['failed'])} failed"
        for tool, each in record.provenance["tests"].items()
    )
    return f"Of the tests {'; '.join(counts)}."


def last_pass(record: Record | None) -> str:
    """The sentence of the README and of the speed page."""
    card = "none yet"
    if record is not None:
        source = record.provenance
        card = f"{source['hardware']}, on {source['date']}, with torch {source['versions']['torch']}"
        card += f", at commit {source['commit'][:7]}"
    return f"The GPU on which the tests last passed: {card}."

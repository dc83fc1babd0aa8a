"""Applies the rules to whatever runs at the paper's scale are at hand. Nothing is trained here."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from bbb_experiments import bench
from bbb_experiments.claims.catalogue import CLAIMS, RULES, Claim, Needs
from bbb_experiments.claims.conditions import Condition
from bbb_experiments.claims.headlines import HEADLINES
from bbb_experiments.config import Config
from bbb_experiments.errors import UserError
from bbb_experiments.mnist.statistics import OPTIMISER_NAMES
from bbb_experiments.presentation import Table
from bbb_experiments.runs import Record, runner

REPRODUCED, PARTLY, NOT_REPRODUCED = "reproduced", "partly", "not reproduced"
NOT_RUN, CLOSE = "not run at the paper's scale", "chance could turn it"

_LEGEND = {  # a caption explains the patterns that its table holds
    r"\(.* to .*\)": "Brackets hold 95% intervals.",
    PARTLY: "“Partly” meets the rule's main condition but not its further one.",
    CLOSE: "Chance could turn a verdict if an interval that decides it holds the rule's limit.",
}


@dataclass(frozen=True)
class Verdict:
    """``within_noise`` says that the 95% interval of a quantity that decides the verdict holds its threshold."""

    id: str
    claim: str
    verdict: str
    paper: str
    ours: str
    records: Sequence[Record] = field(default=(), repr=False)
    within_noise: bool = False


def judge(workspace: Config, *ids: str) -> list[Verdict]:
    """The verdict on each named claim, or on all. Outside ``recorded``, only the workspace's own runs count."""
    return [decide(claim, _evidence(claim.needs, workspace)) for claim in _claims(ids)]


def decide(claim: Claim, evidence: Sequence[Record | None]) -> Verdict:
    """``evidence`` holds the record of each run that the claim needs, or None where it has not been made."""
    records = [record for record in evidence if record is not None]
    within_noise = False
    if len(records) < len(evidence):
        verdict, ours = NOT_RUN, f"full-length runs: {len(records)} of {len(evidence)}"
    elif diverged := [record.key for record in records if record.diverged]:
        verdict, ours = NOT_REPRODUCED, f"{', '.join(diverged)} diverged"
    else:
        main, also, ours = claim.rule(records)
        verdict = NOT_REPRODUCED if not main else REPRODUCED if also else PARTLY
        deciding = (main, also) if main else (main,)
        within_noise = any(isinstance(each, Condition) and not each.sure for each in deciding)
        if claim.needs:
            used = sorted({OPTIMISER_NAMES[record.settings.get("optimizer", "adam")] for record in records})
            ours += f" ({' and '.join(used)})"
    return Verdict(claim.id, claim.text, verdict, claim.paper, ours, records, within_noise)


def table(workspace: Config, *ids: str) -> Table:
    """The paper beside us, on each named claim, or on all."""
    verdicts = judge(workspace, *ids)
    data = pd.DataFrame([vars(verdict) for verdict in verdicts]).drop(columns="records")
    rows: list[list[str]] = []
    records: list[Record] = []
    for claim, verdict in zip(_claims(ids), verdicts, strict=True):
        experiment, link, measure, compare = HEADLINES[claim.id]
        sound = verdict.verdict != NOT_RUN and not any(record.diverged for record in verdict.records)
        pair = compare(verdict.records) if sound else ("–", verdict.ours)
        outcome = f"**{verdict.verdict}**" + f" *{CLOSE}*" * verdict.within_noise
        rows.append([experiment, f"**[{claim.text}]({link})** *{measure}*", *pair, outcome])
        records += verdict.records
    outcomes = "\n".join(cell for row in rows for cell in row[3:])
    return Table(
        f"verdicts-{ids[0]}" if ids else "verdicts",
        "What held",
        "A fixed rule judges each claim, and may ask more than the comparison shown. Our Bayesian networks are trained by Adam."
        + "".join(f" {meaning}" for pattern, meaning in _LEGEND.items() if re.search(pattern, outcomes)),
        frame=pd.DataFrame(
            rows, columns=["Experiment", "Claim, and what is compared", "Paper; our limit", "Ours", "Verdict"]
        ),
        data=data,
        group="Experiment",
        records=list({record.key: record for record in records}.values()),
    )


def _claims(ids: Sequence[str]) -> list[Claim]:
    if unknown := [name for name in ids if name not in RULES]:
        raise UserError(f"there is no claim {unknown[0]!r}; there are {', '.join(RULES)}")
    return [RULES[name] for name in ids] or list(CLAIMS)


def _evidence(needs: Needs | None, workspace: Config) -> list[Record | None]:
    if needs is None:
        return [bench.shipped()]
    folder = runner.SHIPPED if workspace.profile == "recorded" else workspace.out / "records"
    paths = (runner.find(run, folder, runner.canonical_checksum(run)) for run in needs())
    return [Record.load(path) if path else None for path in paths]

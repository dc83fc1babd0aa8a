"""Applies the rules to whatever runs at the paper's scale are at hand. Nothing is trained here."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from bbb_experiments import bench
from bbb_experiments.claims.catalogue import CLAIMS, Claim
from bbb_experiments.config import Config
from bbb_experiments.errors import UserError
from bbb_experiments.mnist.statistics import OPTIMISER_NAMES
from bbb_experiments.presentation import Table
from bbb_experiments.runs import Record, runner

REPRODUCED, PARTLY, NOT_REPRODUCED = "reproduced", "partly", "not reproduced"
NOT_RUN = "not run at the paper's scale"
_CHAPTERS = {"figure5": "regression", "step-cost": "speed", "figure4": "pruning", "table2": "pruning"}
_CHAPTERS |= dict.fromkeys(("figure6", "flat-regret", "greedy-stalls"), "bandits")


@dataclass(frozen=True)
class Verdict:
    id: str
    claim: str
    verdict: str
    paper: str
    ours: str
    records: Sequence[Record] = field(default=(), repr=False)


def judge(workspace: Config, *ids: str) -> list[Verdict]:
    """The verdict on each named claim, or on all. Outside ``recorded``, only the workspace's own runs count."""
    return [decide(claim, _evidence(claim, workspace)) for claim in _claims(ids)]


def decide(claim: Claim, evidence: Sequence[Record | None]) -> Verdict:
    """``evidence`` holds the record of each run that the claim needs, or None where it has not been made."""
    records = [record for record in evidence if record is not None]
    if len(records) < len(evidence):
        verdict, ours = NOT_RUN, f"full-length runs: {len(records)} of {len(evidence)}"
    elif diverged := [record.key for record in records if record.diverged]:
        verdict, ours = NOT_REPRODUCED, f"{', '.join(diverged)} diverged"
    else:
        main, also, ours = claim.rule(records)
        verdict = NOT_REPRODUCED if not main else REPRODUCED if also else PARTLY
        if claim.needs:
            used = dict.fromkeys(OPTIMISER_NAMES[record.settings.get("optimizer", "adam")] for record in records)
            ours += f" ({' and '.join(used)})"
    return Verdict(claim.id, claim.text, verdict, claim.paper, ours, records)


def report(workspace: Config, *ids: str) -> str:
    """The verdicts with their rules, as Markdown for a chapter."""
    paragraphs = [
        f"**{claim.text}: *{verdict.verdict}*.**\n\n- Main condition: {claim.main}.\n"
        f"- Further condition: {claim.also}.\n- Ours: {verdict.ours}."
        for claim, verdict in zip(_claims(ids), judge(workspace, *ids), strict=True)
    ]
    return "\n\n".join(paragraphs)


def table(workspace: Config) -> Table:
    verdicts = judge(workspace)
    data = pd.DataFrame([vars(verdict) for verdict in verdicts]).drop(columns="records")
    frame = data[["claim", "verdict", "ours"]].rename(columns=str.capitalize)
    frame["Claim"] = [f"[{each.claim}]({_CHAPTERS.get(each.id, 'classification')}.ipynb)" for each in verdicts]
    frame["Verdict"] = [text if text == NOT_RUN else f"**{text}**" for text in data["verdict"]]
    return Table(
        "verdicts",
        "What held",
        "Each verdict is computed from run records by a fixed rule, which its chapter states. “Reproduced” meets the "
        "rule's main condition and its further one, and “partly” the main one alone.",
        frame=frame,
        data=data,
        records=list({record.key: record for verdict in verdicts for record in verdict.records}.values()),
    )


def _claims(ids: Sequence[str]) -> list[Claim]:
    known = {claim.id: claim for claim in CLAIMS}
    if unknown := [name for name in ids if name not in known]:
        raise UserError(f"there is no claim {unknown[0]!r}; there are {', '.join(known)}")
    return [known[name] for name in ids or known]


def _evidence(claim: Claim, workspace: Config) -> list[Record | None]:
    if claim.needs is None:
        return [bench.shipped()]
    folder = runner.SHIPPED if workspace.profile == "recorded" else workspace.out / "records"
    paths = (runner.find(run, folder, runner.canonical_checksum(run)) for run in claim.needs())
    return [Record.load(path) if path else None for path in paths]

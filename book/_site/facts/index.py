"""The numbers in the prose of index.ipynb, and what it says of them."""

from collections import Counter
from pathlib import Path

from bbb_experiments import claims, study
from bbb_experiments.config import Config
from bbb_experiments.mnist import statistics

verdicts = {each.id: each for each in claims.judge(Config("recorded", out=Path(), data=None, device="cpu", jobs=1))}
total, count = len(verdicts), Counter(each.verdict for each in verdicts.values())
close = sum(each.within_noise for each in verdicts.values())
studied = {run for part in study.PARTS.values() for run in part()}
assert all(studied.issuperset(claim.needs()) for claim in claims.RULES.values() if claim.needs), (
    "Every verdict but that on speed comes from"
)
assert verdicts["figure5"].verdict != "not reproduced", "The uncertainty does grow beyond the data"
assert verdicts["table2"].verdict == "partly", "can spare 95% of its weights, but not 98%"

error = {row: statistics.mean_over_widths(verdicts["like-dropout"].records, row) for row in ("mixture", "dropout")}
assert claims.classification.mean_gap(verdicts["like-dropout"].records, "dropout").contains(0), "which is level with"

regret = claims.rules.regrets(verdicts["figure6"].records)
assert (regret.idxmin(axis=1) == "thompson").mean() > 0.5, "loses least reward in most runs"
without_worst = regret.drop(regret["thompson"].idxmax())
assert regret.mean().idxmin() != without_worst.mean().idxmin() == "thompson", "one run that stalls costs it the lead"

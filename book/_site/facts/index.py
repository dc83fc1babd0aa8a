"""The numbers in the prose of index.ipynb, and what it says of them."""

from collections import Counter
from pathlib import Path

import numpy as np

from bbb_experiments import claims, published, study
from bbb_experiments.config import Config
from bbb_experiments.mnist import statistics

verdicts = {each.id: each for each in claims.judge(Config("recorded", out=Path(), data=None, device="cpu", jobs=1))}
total, count = len(verdicts), Counter(each.verdict for each in verdicts.values())
studied = {run for part in study.PARTS.values() for run in part()}
from_the_study = {name for name, claim in claims.RULES.items() if claim.needs and studied.issuperset(claim.needs())}
assert from_the_study == {"table2", "figure4", "figure5", "figure6", "flat-regret", "greedy-stalls"}, (
    "The verdicts on pruning, the curve and the mushrooms come from"
)
assert verdicts["figure5"].verdict != "not reproduced", "The uncertainty does grow beyond the data"
assert verdicts["table2"].verdict == "partly", "can spare 95% of its weights, but not 98%"

error = {row: statistics.mean_over_widths(verdicts["like-dropout"].records, row) for row in ("mixture", "dropout")}
paper = {row: float(np.mean([*published.TABLE1[row].values()])) for row in error}
assert abs(error["mixture"] - paper["mixture"]) < 0.05, "about as the paper says"
assert error["dropout"] < error["mixture"], "but a tuned dropout gets only"

regret = claims.rules.regrets(verdicts["figure6"].records)
assert (regret.idxmin(axis=1) == "thompson").mean() > 0.5, "loses least reward in most runs"
without_worst = regret.drop(regret["thompson"].idxmax())
assert regret.mean().idxmin() != without_worst.mean().idxmin() == "thompson", "one run that stalls costs it the lead"

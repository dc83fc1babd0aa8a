"""The numbers in the prose of index.ipynb, and what it says of them."""

from collections import Counter
from pathlib import Path

import numpy as np

from bbb_experiments import bandit, claims, mnist, published
from bbb_experiments.config import Config
from bbb_experiments.mnist import statistics
from bbb_experiments.runs import runner

verdicts = {each.id: each for each in claims.judge(Config("recorded", out=Path(), data=None, device="cpu", jobs=1))}
total, count = len(verdicts), Counter(each.verdict for each in verdicts.values())
assert all(each.caveat for each in verdicts.values() if each.verdict == "not reproduced"), (
    "Each failure may still be ours"
)
assert verdicts["mixture-helps"].within_noise, "The choice of prior also matters far less than the paper found"
assert verdicts["figure5"].verdict != "not reproduced", "The method's uncertainty grows away from the data"
assert verdicts["table2"].verdict == "reproduced", "Pruning held"

error = {row: statistics.mean_over_widths(verdicts["like-dropout"].records, row) for row in ("mixture", "dropout")}
paper = {row: float(np.mean([*published.TABLE1[row].values()])) for row in error}
assert abs(error["mixture"] - paper["mixture"]) < 0.05, "about as the paper says"
assert error["dropout"] < min(error["mixture"], paper["dropout"]), "our dropout does better than the paper's"
five, *rivals = (
    runner.shipped_record(mnist.recipe(row, "paper", 1200, optimizer=mnist.plans.optimizer_of(row)))
    for row in ("five-draws", "dropout", "gaussian")
)
assert all(five.summary["test_error"] < rival.summary["test_error"] for rival in rivals), (
    "has a lower test error than dropout or the simpler prior"
)
assert all(five.summary["val_error"] > rival.summary["val_error"] for rival in rivals), (
    "both beat it on the validation set"
)

errors = statistics.mean_pruned_errors(verdicts["table2"].records)
whole, pruned = errors[0], errors[0.98]
five_errors = statistics.pruned_errors(five)
drawn = {"whole": five_errors[0], "pruned": five_errors[0.98]}
assert five_errors[0.95] - five_errors[0] < 0.05, "our best network loses almost nothing at 95%"

regret = bandit.summaries(verdicts["figure6"].records).groupby("agent")["regret"]
assert regret.mean().idxmin() == "thompson", "An agent that explores by it loses least reward on average"
assert regret.median().idxmin() == "greedy", "one that never explores usually does as well"

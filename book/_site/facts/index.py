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
assert all(each.caveat for each in verdicts.values() if each.verdict == "not reproduced")
assert verdicts["mixture-helps"].within_noise
assert verdicts["figure5"].verdict != "not reproduced" and verdicts["table2"].verdict == "reproduced"

error = {row: statistics.mean_over_widths(verdicts["like-dropout"].records, row) for row in ("mixture", "dropout")}
paper = {row: float(np.mean([*published.TABLE1[row].values()])) for row in error}
assert abs(error["mixture"] - paper["mixture"]) < 0.05 and error["dropout"] < min(error["mixture"], paper["dropout"])
five, *rivals = (
    runner.shipped_record(mnist.recipe(row, "paper", 1200, optimizer=mnist.plans.optimizer_of(row)))
    for row in ("five-draws", "dropout", "gaussian")
)
assert all(five.summary["test_error"] < rival.summary["test_error"] for rival in rivals)
assert all(five.summary["val_error"] > rival.summary["val_error"] for rival in rivals)

errors = statistics.mean_pruned_errors(verdicts["table2"].records)
whole, pruned = errors[0], errors[0.98]
five_errors = statistics.pruned_errors(five)
drawn = {"whole": five_errors[0], "pruned": five_errors[0.98]}
assert five_errors[0.95] - five_errors[0] < 0.05
assert any("control" in each.case for each in verdicts["table2"].depends_on)

regret = bandit.summaries(verdicts["figure6"].records).groupby("agent")["regret"]
assert (regret.mean().idxmin(), regret.median().idxmin()) == ("thompson", "greedy")

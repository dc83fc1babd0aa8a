"""The numbers in the prose of index.ipynb, and what it says of them."""

from collections import Counter
from pathlib import Path

from bbb_experiments import bandit, claims, mnist
from bbb_experiments.config import Config
from bbb_experiments.mnist import statistics
from bbb_experiments.runs.runner import shipped_record

verdicts = {each.id: each for each in claims.judge(Config("recorded", out=Path(), data=None, device="cpu", jobs=1))}
total, count = len(verdicts), Counter(each.verdict for each in verdicts.values())
assert all(each.caveat for each in verdicts.values() if each.verdict == "not reproduced")
assert verdicts["like-dropout"].verdict == "reproduced" and verdicts["mixture-helps"].within_noise
assert verdicts["figure5"].verdict != "not reproduced" == verdicts["table2"].verdict

error = {row: statistics.mean_over_widths(verdicts["like-dropout"].records, row) for row in ("mixture", "dropout")}

gaussian, slab = (
    statistics.pruned_errors(shipped_record(mnist.recipe(row, "paper", units)))
    for row, units in (("gaussian", 1200), ("slab", 400))
)
assert gaussian[0.95] <= gaussian[0] and slab[0.95] <= slab[0]

regret = bandit.summaries(verdicts["figure6"].records).groupby("agent")["regret"]
assert (regret.mean().idxmin(), regret.median().idxmin()) == ("thompson", "greedy")

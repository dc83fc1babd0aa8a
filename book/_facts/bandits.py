"""The numbers in the prose of bandits.ipynb, and what it says of them."""

from scipy.stats import ttest_rel

from bbb_experiments import bandit, searches
from bbb_experiments.bandit import world
from bbb_experiments.claims import RULES, rules
from bbb_experiments.runs.runner import shipped_record

records = [shipped_record(run) for run in bandit.plan("paper")]
runs = bandit.summaries(records)
regret = runs.pivot(index="seed", columns="agent", values="regret")
mean = regret.mean()
wins, p = (regret["thompson"] < regret["epsilon-1"]).sum(), ttest_rel(regret["thompson"], regret["epsilon-1"]).pvalue
assert regret.shape == (5, 4) and list(mean.nsmallest(2).index) == ["thompson", "epsilon-1"]
assert 0.45 < mean["thompson"] / mean["epsilon-1"] < 0.55 and not RULES["figure6"].rule(records).main.sure

greedy_best, greedy_worst = regret["greedy"].min(), regret["greedy"].max()
projected = searches.projections(searches.records("bandit-long")).groupby("agent")["projected"].min()
assert projected["greedy"] < 1.2 * projected["thompson"]

late_rate = runs.query("agent == 'thompson'")["late_rate"].mean()
never_eating = world.FOOD * sum(record.arrays["edible"].mean() for record in records) / len(records)
stalls = (runs["early_share_eaten"] < rules.STALLED_BELOW).groupby(runs["agent"]).sum()
assert 0.05 < late_rate < 0.1 and stalls["thompson"] and rules.STALLED_BELOW == 0.05

"""The numbers in the prose of bandits.ipynb, and what it says of them."""

from scipy.stats import ttest_rel

from bbb_experiments import bandit, searches
from bbb_experiments.bandit import forgetting, plans, world
from bbb_experiments.claims import RULES, rules
from bbb_experiments.runs.runner import shipped_record

records = [shipped_record(run) for run in bandit.plan("paper")]
runs = bandit.summaries(records)
regret = runs.pivot(index="seed", columns="agent", values="regret")
mean = regret.mean()
wins, p = (regret["thompson"] < regret["epsilon-1"]).sum(), ttest_rel(regret["thompson"], regret["epsilon-1"]).pvalue
assert regret.shape == (5, 4) and list(mean.nsmallest(2).index) == ["thompson", "epsilon-1"]
assert 0.45 < mean["thompson"] / mean["epsilon-1"] < 0.55 and not RULES["figure6"].rule(records).main.sure

poison_spread = (world.FOOD - world.POISON) / 2
assert p < 0.05 and bandit.plan("paper")[0].reward_sd == 1
median, worst = regret.median(), regret.max()
lead = regret["greedy"] - regret["thompson"]  # on each seed
assert median["greedy"] < median["thompson"] and 0.9 < lead[regret["greedy"].idxmax()] / lead.sum() < 1
assert abs(mean["greedy"] / mean["epsilon-5"] - 1) < 0.05
other_greedy = bandit.summaries(searches.records("bandit-asides")).query("agent == 'greedy'")["regret"].mean()
assert mean["thompson"] < other_greedy < mean["greedy"]

forgets, remembers = (forgetting.late_regret(shipped_record(run)) for run in plans.two_buffers())
untried = remembers["never_tried"] / remembers["all"]
assert remembers["poison_eaten"] < 0.1 * forgets["poison_eaten"] and untried > 0.9
assert abs(remembers["food_passed_up"] - forgets["food_passed_up"]) < 0.005
assert 0.45 < remembers["all"] / forgets["all"] < 0.55

late_rate = runs.query("agent == 'thompson'")["late_rate"].mean()
never_eating = world.FOOD * sum(record.arrays["edible"].mean() for record in records) / len(records)
stalls = (runs["early_share_eaten"] < rules.STALLED_BELOW).groupby(runs["agent"]).sum()
assert 0.05 < late_rate < 0.1 and stalls["thompson"] and rules.STALLED_BELOW == 0.05

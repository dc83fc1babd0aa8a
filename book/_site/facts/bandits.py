"""The numbers in the prose of bandits.ipynb, and what it says of them."""

from bbb_experiments import bandit, searches
from bbb_experiments.bandit import forgetting, plans, world
from bbb_experiments.claims import RULES, rules
from bbb_experiments.runs.runner import shipped_record

records = [shipped_record(run) for run in bandit.plan("paper")]
runs = bandit.summaries(records)
regret = runs.pivot(index="seed", columns="agent", values="regret")
mean = regret.mean()
assert regret.shape == (5, 4), "The twenty runs take a few hours"
assert mean.idxmin() == "thompson", "Thompson sampling loses least on average"
assert mean.drop("thompson").idxmin() == "epsilon-1", "the next best agent, which explores at 1%"
assert 0.45 < mean["thompson"] / mean["epsilon-1"] < 0.55, "It loses about half as much"
assert not RULES["figure6"].rule(records).main.sure, "For the first, the doubt is the erratic greedy agent"

poison_spread = (world.FOOD - world.POISON) / 2
assert bandit.plan("paper")[0].reward_sd == 1, "rewards have a standard deviation of 1"
median = regret.median()
lead = regret["greedy"] - regret["thompson"]  # on each seed
assert median["greedy"] < median["thompson"], "In a typical run the greedy agent does well"
assert 0.9 < lead[regret["greedy"].idxmax()] / lead.sum() < 1, (
    "Nearly all of its lead over the greedy agent comes from one run"
)
other_greedy = bandit.summaries(searches.records("bandit-asides")).query("agent == 'greedy'")["regret"].mean()
assert mean["thompson"] < other_greedy < mean["greedy"], "lower than the winner's and still above Thompson sampling's"

forgets, remembers = (forgetting.late_regret(shipped_record(run)) for run in plans.two_buffers())
untried = remembers["never_tried"] / remembers["all"]
assert remembers["poison_eaten"] < 0.1 * forgets["poison_eaten"], "the agent almost stops eating poison"
assert untried > 0.9, "half is never having tried"
assert abs(remembers["food_passed_up"] - forgets["food_passed_up"]) < 0.005, "It passes up as much food as before"
assert 0.45 < remembers["all"] / forgets["all"] < 0.55, "about half of the late regret is forgetting"

late_rate = runs.query("agent == 'thompson'")["late_rate"].mean()
never_eating = world.FOOD * sum(record.arrays["edible"].mean() for record in records) / len(records)
stalls = (runs["early_share_eaten"] < rules.STALLED_BELOW).groupby(runs["agent"]).sum()
assert 0.05 < late_rate < 0.1, "The regret does not quite go flat"
assert stalls["thompson"], "is no sure guard against this"
assert rules.STALLED_BELOW == 0.05, "eats under 5% of its first thousand"

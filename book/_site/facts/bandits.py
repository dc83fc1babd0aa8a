"""The numbers in the prose of bandits.ipynb, and what it says of them."""

from bbb_experiments import bandit, searches
from bbb_experiments.bandit import forgetting, plans, world
from bbb_experiments.claims import RULES, rules  # noqa: F401
from bbb_experiments.runs.runner import shipped_record

thompson = bandit.plan("paper")[0]
poison_spread = (world.FOOD - world.POISON) / 2
assert thompson.reward_sd == 1, "rewards have a standard deviation of 1"

# Results
records = [shipped_record(run) for run in bandit.plan("paper")]
runs, regret = bandit.summaries(records), rules.regrets(records)
seeds, wins = len(regret), (regret.idxmin(axis=1) == "thompson").sum()
late = runs.pivot(index="seed", columns="agent", values="late_rate")
late_rate = late["thompson"].median()
never_eating = world.FOOD * sum(record.arrays["edible"].mean() for record in records) / len(records)
assert len(records) == 60, "The sixty runs take a few hours"
assert wins > seeds / 2 and regret.median().idxmin() == "thompson", "In a typical run, Thompson sampling loses least"
assert late_rate < 0.05, "its regret goes almost flat"
assert regret.mean().idxmin() == "epsilon-1", "On average, the agent that explores at 1% loses less"

# A run that stalls
for_good = late > 0.9 * never_eating
[stalled_seed], stalled_runs = late.index[for_good["thompson"]], for_good["thompson"].sum()
stalled = shipped_record(thompson.replace(seed=int(stalled_seed))).arrays
meals = stalled["rewards"][stalled["eaten"]]
stalled_meals = len(meals)
assert (meals[:4] == world.POISON).mean() > 0.5, "first meals are mostly punished"
assert set(late.columns[for_good.loc[stalled_seed]]) == {"thompson", "greedy"}, "Random actions rescue the other two"
assert (late["greedy"] > 0.8 * never_eating).sum() == 2, "and nearly so on one more"
assert stalled_seed == 12, "Add `seed=12`"
[wider] = searches.frame(searches.records("bandit-asides")).query("seed == 12 and steps == 50_000").itertuples()
assert searches.frame(searches.records("pilot-bandit"))["seed"].nunique() == 2, "A search on two seeds"
assert wider.regret < regret["thompson"].quantile(0.75), "it ends with an ordinary regret"
others = [record for record in records if record.settings["seed"] != stalled_seed]
assert rules.figure6(others).main and late["thompson"].drop(stalled_seed).mean() < 0.05, (
    "the run that stalls decides both"
)
slow_starts = runs.query("agent == 'greedy' and early_share_eaten < @rules.STALLED_BELOW")
assert list(slow_starts["seed"]) == [stalled_seed], "only on the seed where it never recovers"
assert rules.STALLED_BELOW == 0.05, "eats under 5% of those mushrooms"

# Where the rest of the regret comes from
parts = runs.groupby("agent")[["poison_eaten", "food_passed_up"]].median()
assert parts["poison_eaten"].idxmin() == parts["food_passed_up"].idxmax() == "greedy", (
    "The greedy agent eats least poison, and passes up most food"
)
forgets, remembers = (forgetting.late_regret(shipped_record(run)) for run in plans.two_buffers())
untried = forgets["never_tried"] / forgets["all"]
assert remembers["all"] > 0.9 * forgets["all"], "a full memory does not help"

"""The numbers in the prose of pruning.ipynb, and what it says of them."""

from bbb_experiments import mnist, published
from bbb_experiments.claims import RULES  # noqa: F401
from bbb_experiments.mnist import statistics
from bbb_experiments.mnist.outcomes import SNR_EDGES
from bbb_experiments.mnist.plans import SEVERAL_DRAWS
from bbb_experiments.runs import Record, runner

widest = statistics.seeds_by_row([runner.shipped_record(run) for run in mnist.pruned("paper")])


def shipped(row: str, units: int = 1200) -> Record:
    """Under Adam, on the first seed."""
    return runner.shipped_record(mnist.recipe(row, "paper", units))


def named(errors: dict[float, float]) -> dict[str, float]:
    found = {"whole": errors[0], "at95": errors[0.95], "at98": errors[0.98]}
    return found | {"lost": errors[0.95] - errors[0], "lost98": errors[0.98] - errors[0]}


def pruned(row: str, by: str = "snr") -> dict[str, float]:
    return named(statistics.mean_pruned_errors(widest[row], by))


def modes(record: Record) -> list[float]:
    return [10**mode for mode in statistics.snr_modes(record) or ()]


paper = named(published.TABLE2)
mixture, control, gaussian, scaled = map(pruned, ("mixture", "control", "gaussian", "scaled"))
two_draws, five_draws = drawn = [pruned(row) for row in SEVERAL_DRAWS]
validation, seeds = pruned("mixture", "val"), len(widest["mixture"])
losses = sorted(named(statistics.pruned_errors(record, "val"))["lost"] for record in widest["mixture"])
assert len(losses) == 3 and losses[0] < 0.15 < losses[1] <= losses[2] < 0.2
narrow = [
    named(statistics.pruned_errors(runner.shipped_record(run)))
    for run in mnist.plan("paper")
    if run.closed_form and run.units == 400
]
narrow_at98 = [end(each["at98"] for each in narrow) for end in (min, max)]
assert max(each["lost"] for each in (mixture, *drawn, gaussian, scaled)) <= 0.15 and control["lost"] > 5
assert max(each["lost98"] for each in (mixture, gaussian, scaled)) <= 0.3 < min(each["lost98"] for each in drawn)
assert mixture["lost"] < validation["lost"] < 0.15 and mixture["lost98"] < validation["lost98"] < 0.3
assert all(named(statistics.pruned_errors(record))["lost98"] < 0.15 for record in widest["mixture"])
assert all(abs(mixture["whole"] - each["whole"]) < 0.12 for each in (two_draws, control))  # a standard error
assert all(five_draws[cut] < each[cut] for cut in ("whole", "at95") for each in (mixture, two_draws, control))
assert mixture["at98"] < five_draws["at98"]
assert 0 < validation["whole"] - pruned("five-draws", "val")["whole"] < (mixture["whole"] - five_draws["whole"]) / 2
assert abs(mixture["whole"] - statistics.mean(widest["mixture"])) > 0.01
assert (
    max(each["lost"] for each in narrow) < 0.05 and 0.02 * shipped("mixture", 400).arrays["snr_counts"].sum() < 10_000
)
settings = mnist.recipe("control", "paper")
assert (settings.pi, settings.neg_log_sigma1, settings.neg_log_sigma2, settings.samples) == (0.5, 1, 6, 1)
assert all(mnist.recipe(row, "paper").prior == mnist.recipe("mixture", "paper").prior for row in SEVERAL_DRAWS)

by_size = {row: pruned(row, "magnitude")["at95"] for row in ("mixture", "control", "dropout", "sgd")}
by_ratio, by_mean = (statistics.mean_pruned_errors(widest["mixture"], by) for by in ("snr", "magnitude"))
assert all(abs(by_ratio[share] - by_mean[share]) < 0.12 for share in by_ratio)  # a standard error
assert min(by_size["dropout"], by_size["sgd"]) > 2 * by_size["mixture"]
by_adam = {row: statistics.pruned_errors(shipped(row), "magnitude")[0.95] for row in ("dropout", "sgd")}
assert by_size["control"] > by_size["sgd"]

our_modes = modes(shipped("mixture"))
assert not any(modes(shipped(row)) for row in (*SEVERAL_DRAWS, "control"))
for record in *widest["mixture"], shipped("gaussian"):
    lower, upper = modes(record)
    assert lower < 10 ** statistics.snr_cut(record, 0.75) < upper < 10 ** statistics.snr_cut(record, 0.98) < 1
density, ratios = statistics.snr_density(shipped("mixture")), statistics.centres(SNR_EDGES)
assert density[ratios < -5.5].max() > 1.5 * density[abs(ratios + 4.7) < 0.2].max()  # the third hump

shipped_run = shipped("mixture", 400).summary
assert shipped_run["best_epoch"] < 300
halved, *_, sparsest = shipped("mixture").arrays["kept_by_pixel"][1:].reshape(-1, 28, 28)
assert halved[0, :8].max() < halved[4:-4, 4:-4].min() and sparsest[9:-9, 9:-9].mean() > 2 * sparsest.mean()
assert mnist.plans.short().epochs == 20

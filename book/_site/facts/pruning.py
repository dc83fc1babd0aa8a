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
mixture, control, gaussian = map(pruned, ("mixture", "control", "gaussian"))
drawn = [pruned(row) for row in SEVERAL_DRAWS]
validation = pruned("mixture", "val")
losses = sorted(named(statistics.pruned_errors(record, "val"))["lost"] for record in widest["mixture"])
assert len(losses) == 3 and losses[0] < 0.15 < losses[1] <= losses[2] < 0.2, (
    "two of the three seeds would each just miss its limit at 95%"
)
narrow = [
    named(statistics.pruned_errors(runner.shipped_record(run)))
    for run in mnist.plan("paper")
    if run.closed_form and run.units == 400
]
narrow_at98 = min(each["at98"] for each in narrow)
assert max(each["lost"] for each in drawn) <= 0.15, "With two draws or five, the network stands the cut of 95%"
assert control["lost"] > 5, "with one draw is ruined at 95%"
assert min(each["lost98"] for each in drawn) > 0.3, "but lose more at 98%"
assert mixture["lost"] <= 0.15 and mixture["lost98"] <= 0.3, "The paper's result appears"
assert gaussian["lost"] <= 0.15 and gaussian["lost98"] <= 0.3, "The mixture is not the only prior that prunes"
assert all(mixture[cut] < validation[cut] for cut in ("lost", "lost98")), "The test set is kind to us here"
assert validation["lost"] < 0.15 and validation["lost98"] < 0.3, "That still meets our rule"
assert all(named(statistics.pruned_errors(record))["lost98"] < 0.15 for record in widest["mixture"]), (
    "removing 98% of the weights costs almost nothing"
)
assert all(mixture["at98"] < each["at98"] for each in drawn), "with the closed form, is best at 98%"
assert all(drawn[1][cut] < each[cut] for cut in ("whole", "at95") for each in (mixture, drawn[0], control)), (
    "five draws have the lowest error up to there"
)
assert abs(mixture["whole"] - statistics.mean(widest["mixture"])) > 0.01, (
    "The unpruned error differs from that in Table 1"
)
assert max(each["lost"] for each in narrow) < 0.05, "At 400 units our settings still lose next to nothing at 95%"
assert 0.02 * shipped("mixture", 400).arrays["snr_counts"].sum() < 10_000, "leaves fewer than 10,000 weights"
settings = mnist.recipe("control", "paper")
assert (settings.pi, settings.neg_log_sigma1, settings.neg_log_sigma2) == (0.5, 1, 6), (
    "pi=0.5, neg_log_sigma1=1, neg_log_sigma2=6"
)
assert settings.samples == 1, "One draw has a wider one"
assert all(mnist.recipe(row, "paper").prior == mnist.recipe("mixture", "paper").prior for row in SEVERAL_DRAWS), (
    "five draws have the same prior"
)

by_size = {row: pruned(row, "magnitude")["at95"] for row in ("mixture", "control", "dropout", "sgd")}
by_ratio, by_mean = (statistics.mean_pruned_errors(widest["mixture"], by) for by in ("snr", "magnitude"))
# 0.12 is a standard error.
assert all(abs(by_ratio[share] - by_mean[share]) < 0.12 for share in by_ratio), (
    "the size of the mean ranks the weights about as well as the ratio does"
)
assert min(by_size["dropout"], by_size["sgd"]) > 2 * by_size["mixture"], "It is mostly the network"
by_adam = {row: statistics.pruned_errors(shipped(row), "magnitude")[0.95] for row in ("dropout", "sgd")}
assert all(by_adam[row] > by_size[row] for row in by_adam), "Trained by Adam, those two do worse still"
assert by_size["control"] > by_size["sgd"], "Being Bayesian is not enough"

assert not any(modes(shipped(row)) for row in (*SEVERAL_DRAWS, "control")), (
    "The three networks with the paper's estimator each have only one mode"
)
for record in *widest["mixture"], shipped("gaussian"):
    lower, upper = modes(record)
    assert lower < 10 ** statistics.snr_cut(record, 0.75) < upper, (
        "two modes on every seed, with the 75% cut between them"
    )
    assert upper < 10 ** statistics.snr_cut(record, 0.98) < 1, "the cut of 98% removes the upper peak too"
density, ratios = statistics.snr_density(shipped("mixture")), statistics.centres(SNR_EDGES)
assert density[ratios < -5.5].max() > 1.5 * density[abs(ratios + 4.7) < 0.2].max(), "A third, low hump at the far left"

shipped_run = shipped("mixture", 400).summary
assert shipped_run["best_epoch"] < 300, "So early a network prunes less well"
halved, *_, sparsest = shipped("mixture").arrays["kept_by_pixel"][1:].reshape(-1, 28, 28)
assert halved[0, :8].max() < halved[4:-4, 4:-4].min(), "The first to go are the pixels at the edge of the image"
assert sparsest[9:-9, 9:-9].mean() > 2 * sparsest.mean(), "The weights that stay longest come from the middle"
assert mnist.plans.short().epochs == 20, "This trains a small network for 20 epochs"

"""The numbers in the prose of pruning.ipynb, and what it says of them."""

from bbb_experiments import mnist, published
from bbb_experiments.claims import RULES  # noqa: F401
from bbb_experiments.mnist import statistics
from bbb_experiments.runs import Record, runner


def shipped(row: str, units: int = 1200, optimizer: str = "adam") -> Record:
    return runner.shipped_record(mnist.recipe(row, "paper", units, optimizer=optimizer))


def named(errors: dict[float, float]) -> dict[str, float]:
    found = {"whole": errors[0], "at95": errors[0.95], "at98": errors[0.98]}
    return found | {"lost": errors[0.95] - errors[0], "lost98": errors[0.98] - errors[0]}


def pruned(row: str, by: str = "snr", units: int = 1200, optimizer: str = "adam") -> dict[str, float]:
    return named(statistics.pruned_errors(shipped(row, units, optimizer), by))


def modes(record: Record) -> list[float]:
    return [10**mode for mode in statistics.snr_modes(record) or ()]


paper = named(published.TABLE2)
mixture, control, gaussian, scaled = map(pruned, ("mixture", "control", "gaussian", "scaled"))
slab, narrow = (pruned(row, units=400) for row in ("slab", "mixture"))
assert control["lost"] > 5 and max(each["lost"] for each in (mixture, gaussian, scaled)) <= 0.15
assert control["whole"] <= mixture["whole"] and mixture["lost"] <= 0 and mixture["lost98"] > 0.3
assert mixture["whole"] < shipped("mixture").summary["test_error"] and shipped("mixture").summary["best_epoch"] < 600
assert all(mixture["whole"] < each["whole"] and each["at98"] < mixture["at98"] for each in (gaussian, scaled))
[settings] = mnist.controls("paper")
assert (settings.pi, settings.neg_log_sigma1, settings.neg_log_sigma2, settings.samples) == (0.5, 1, 6, 1)
assert settings.replace(units=400) == mnist.recipe("mixture", "paper", 400) and settings.rho_lr is None
assert mnist.recipe("slab", "paper").prior == mnist.recipe("mixture", "paper", 1200).prior

by_size = {row: pruned(row, "magnitude")["at95"] for row in ("mixture", "dropout", "sgd")}
by_size_at98 = pruned("mixture", "magnitude")["at98"]
assert by_size_at98 > mixture["at98"]
assert by_size["mixture"] <= mixture["at95"] and min(by_size["dropout"], by_size["sgd"]) > 20

gaussian_modes, descent_modes = modes(shipped("gaussian")), modes(shipped("mixture", 400, "sgd"))
slab_modes = modes(shipped("slab", 400))
assert not modes(shipped("mixture")) and not modes(shipped("control"))
assert gaussian_modes[0] < 10 ** statistics.snr_cut(shipped("gaussian"), 0.75) < gaussian_modes[1] < 0.3
assert 10 ** statistics.snr_cut(shipped("mixture", 400, "sgd"), 0.95) < 1 < descent_modes[1]

tuned = shipped("slab", 400)
slab_at90 = statistics.pruned_errors(tuned)[0.9]
assert slab["lost"] <= 0 and slab["at98"] > 2 * slab["whole"] and slab["whole"] > max(narrow["whole"], paper["whole"])
assert round(0.1 * tuned.arrays["snr_counts"].sum(), -3) == 48_000
assert statistics.snr_cut(tuned, 0.5) < -2 and statistics.snr_cut(tuned, 0.05) < -6
assert slab_modes[0] < 10 ** statistics.snr_cut(tuned, 0.75) < slab_modes[1]
halved, *_, sparsest = shipped("mixture").arrays["kept_by_pixel"][1:].reshape(-1, 28, 28)
assert halved[0, :8].max() < halved[4:-4, 4:-4].min() and sparsest[9:-9, 9:-9].mean() > 2 * sparsest.mean()
assert mnist.plans.short().epochs == 20

"""The numbers in the prose of speed.ipynb, and checks of what it says of the shipped benchmark."""

from pathlib import Path

from bbb_experiments import bench, claims
from bbb_experiments.bench.contenders import IVON
from bbb_experiments.bench.exhibits import TARGETS
from bbb_experiments.config import Config

record = bench.shipped()
assert record is not None, "this page reads the record that ships with the book"
ms = bench.times(record)
adam = ms.xs("adam", level="optimizer")

ENDS = ["min", "max"]
plain, local, ivon = ((adam[step] / adam["fused"]).agg(ENDS) for step in ("plain", "fused-local", IVON))
fused = (adam["fused"] / adam["dropout"]).agg(ENDS)

ratios = bench.ratios(record)
MISSED = {
    "dropout": "fused / dropout",
    "routines": "fused / dropout on our routines",
    "products": "fused / fastest matrix products",
    "local": "fused local draws / fused weight draws",
}
ratio = {short: ratios.loc[name].agg(ENDS) for short, name in MISSED.items()}
aim = {short: TARGETS[name].limit for short, name in MISSED.items()}
missed = {name for name in ratios.index if not ratios.loc[name].dropna().map(TARGETS[name].met).all()}
assert missed == {*MISSED.values()}, "Three more aims are missed in the worst case"

products = ms.filter(like="products-").groupby(["threads", "units"])
unsteadiness = (products.max() / products.min()).to_numpy().max() - 1
peers = ", ".join(peer.replace("==", " ") for peer in record.settings["peers"])
bandit_ms, units = record.summary["bandit_ms"], max(record.settings["widths"])
first_mb, *_, last_mb = peaks = record.summary["peak_mb"]["epoch"]
epochs = len(peaks)

[claim] = claims.judge(Config("recorded", out=Path(), data=None, device="cpu", jobs=1), "step-cost")
textbook = (ms["plain"] / ms["dropout"]).agg(ENDS)
assert (claim.verdict, claim.qualifiers) == ("partly", ""), "a step costs about twice dropout's holds partly"
assert ratio["dropout"]["max"] <= 2.5, "The fused step passes"
assert textbook["max"] > 2.5, "The plain step, which is the further one, does not"

# Anyone may ship the record of a GPU, and the page must then report it with no edit.
from_gpu = bench.shipped_from_gpu()
last_pass = bench.gpu_tests.last_pass(from_gpu)
if from_gpu is None:
    on_gpu = "So nothing below has run on a real card, and this book has no GPU timing."
else:
    on_gpu = f"{bench.gpu_tests.outcome(from_gpu)} The timings are for Adam. {bench.findings(from_gpu)}"

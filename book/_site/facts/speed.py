"""The numbers in the prose of speed.ipynb, and checks of what it says of the shipped benchmark."""

from pathlib import Path

from bbb_experiments import bench, claims
from bbb_experiments.config import Config

record = bench.shipped()
assert record is not None, "this page reads the record that ships with the book"
ms = bench.times(record)
fused, textbook = ((ms[step] / ms["dropout"]).agg(["min", "max"]) for step in ("fused", "plain"))
assert fused["max"] < 1, "it costs less than a step of dropout in ordinary torch"
assert record.summary["small_ms"]["fit"] < record.summary["small_ms"]["loop"], "it is quicker than a hand-written loop"

products = ms.filter(like="products-").groupby(["threads", "units"])
unsteadiness = (products.max() / products.min()).to_numpy().max() - 1
peers = ", ".join(peer.replace("==", " ") for peer in record.settings["peers"])
bandit_ms, units = record.summary["bandit_ms"], max(record.settings["widths"])
last_mb = record.summary["peak_mb"]["epoch"][-1]

[claim] = claims.judge(Config("recorded", out=Path(), data=None, device="cpu", jobs=1), "step-cost")
assert claim.verdict == "partly", "a step costs about twice dropout's holds partly"
assert fused["max"] <= 2.5, "The fused step passes"
assert textbook["max"] > 2.5, "The plain step does not"

# Anyone may ship the record of a GPU, and the page must then report it with no edit.
from_gpu = bench.shipped_from_gpu()
last_pass = bench.gpu_tests.last_pass(from_gpu)
if from_gpu is None:
    on_gpu = "So nothing below has run on a real card, and this book has no GPU timing."
else:
    on_gpu = f"{bench.gpu_tests.outcome(from_gpu)} The timings are for Adam. {bench.findings(from_gpu)}"

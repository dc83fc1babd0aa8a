"""The numbers in the prose of calibration.ipynb, and checks of what it says of the shipped comparison."""

import numpy as np
from sklearn.metrics import roc_curve

from bbb_experiments import calibration
from bbb_experiments.calibration import measures
from bbb_experiments.calibration.comparison import Comparison
from bbb_experiments.runs import runner

[settings], [short_settings] = calibration.plan("paper"), calibration.plan("quick")
record = runner.shipped_record(settings)
comparison = Comparison(record)
score, outcomes = record.summary, comparison.outcomes
ours = outcomes["bayesian"]
bins, groups = measures.BINS, measures.GROUPS
assert score["fitted_temperature"] > 1

# Who has the best score, whom Bayes by Backprop beats, and to whom it loses. Any other difference is within the noise.
PLAIN = {"sgd", "temperature", "ensemble"}
STANDINGS: dict[str, tuple[str, set[str], set[str]]] = {
    "error": ("mc-dropout", PLAIN, set()),
    "log_loss": ("mc-dropout", PLAIN, set()),
    "brier": ("bayesian", PLAIN, set()),
    "calibration_error": ("temperature", {"sgd", "mc-dropout"}, set()),
    "selective_error": ("mc-dropout", PLAIN, set()),
    "rotated_calibration_error": ("mc-dropout", PLAIN, {"mc-dropout"}),
    "auroc": ("mc-dropout", {"sgd", "temperature"}, {"mc-dropout", "ensemble"}),
    "epistemic_auroc": ("mc-dropout", set(), {"mc-dropout", "ensemble"}),
}
for measure, (best, beaten, ahead) in STANDINGS.items():
    standing = {rival: comparison.standing(measure, "bayesian", rival) for rival in comparison.rivals(measure)}
    said = dict.fromkeys(standing, "unclear") | dict.fromkeys(beaten, "better") | dict.fromkeys(ahead, "worse")
    assert comparison.winners(measure) == [best] and standing == said, measure
    if ahead:
        assert all(comparison.standing(measure, best, rival) == "better" for rival in comparison.rivals(measure, best))
assert comparison.standing("calibration_error", "temperature", "ensemble") == "unclear"

# On the test digits
generator, doubt = np.random.default_rng(0), ours["test_doubt"]
by_chance = [100 * measures.calibration_error(generator.random(len(doubt)) < doubt, doubt) for _ in range(50)]
chance = np.mean(by_chance)
confidence, accuracy = 1 - doubt.mean(), 1 - ours["test_wrong"].mean()
assert score["bayesian"]["calibration_error"] > max(by_chance) and confidence < accuracy
ink = record.arrays["bayesian_epistemic_pixels"].mean() / record.arrays["bayesian_aleatoric_pixels"].mean()
assert ink > 1

# Away from the training data
quarter = list(record.arrays["angles"]).index(90)
right = {method: 1 - seen["rotated_wrong"][:, quarter].mean() for method, seen in outcomes.items()}
sure = {method: 1 - seen["rotated_doubt"][:, quarter].mean() for method, seen in outcomes.items()}
assert all(sure[method] > right[method] + 0.1 for method in outcomes)

flagged = 0.001
caught = {by: np.interp(flagged, *roc_curve(*measures.detection(ours, by))[:2]) for by in ("entropy", "epistemic")}
assert caught["epistemic"] > caught["entropy"]
assert abs(score["bayesian"]["epistemic_auroc"] - score["bayesian"]["auroc"]) < 0.01

garments = ours["fashion_epistemic"].sum() / ours["fashion_entropy"].sum()
misread = ours["test_epistemic"][ours["test_wrong"]].sum() / ours["test_entropy"][ours["test_wrong"]].sum()
fooled = {method: np.mean(seen["fashion_doubt"] < 0.1) for method, seen in outcomes.items()}
assert min(garments, misread) > 0.5
assert sorted(fooled, key=fooled.__getitem__) == ["mc-dropout", "bayesian", "ensemble", "temperature", "sgd"]

# Verdict
best_member, *_, worst_member = sorted(record.arrays["member_wrong"].mean(axis=1))
short = runner.shipped_record(short_settings).summary
assert max(outcomes, key=lambda method: short[method]["auroc"]) == "bayesian"
assert all(score["bayesian"][measure] < short["bayesian"][measure] for measure in ("auroc", "error"))

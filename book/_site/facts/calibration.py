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
groups = measures.GROUPS

PLAIN = ("sgd", "temperature", "ensemble")


def stands(measure: str, beats: tuple[str, ...] = (), loses_to: tuple[str, ...] = ()) -> bool:
    """Whether Bayes by Backprop beats just these and loses to just those. Any other difference is within the noise."""
    standing = {rival: comparison.standing(measure, "bayesian", rival) for rival in comparison.rivals(measure)}
    said = dict.fromkeys(beats, "better") | dict.fromkeys(loses_to, "worse")
    return standing == dict.fromkeys(standing, "unclear") | said


def beats_all(measure: str, method: str) -> bool:
    return all(comparison.standing(measure, method, rival) == "better" for rival in comparison.rivals(measure, method))


for measure in "error", "log_loss", "brier":
    assert stands(measure, PLAIN), "That holds for the error, the log loss and the Brier score alike"
assert comparison.winners("calibration_error") == ["temperature"], "Temperature scaling is the best calibrated"
assert stands("calibration_error", ("sgd", "mc-dropout")), "Bayes by Backprop beats the ordinary network and MC dropout"
assert stands("selective_error", PLAIN), "Again Bayes by Backprop is level with MC dropout, and beats the other three"
assert beats_all("rotated_calibration_error", "mc-dropout"), "Over all the angles, MC dropout beats every other method"
assert stands("rotated_calibration_error", PLAIN, ("mc-dropout",)), "beats the remaining three"
assert beats_all("auroc", "mc-dropout"), "MC dropout is the best at spotting garments"
assert stands("auroc", ("sgd", "temperature"), ("mc-dropout", "ensemble")), "and loses to the ensemble too"
assert comparison.standing("calibration_error", "temperature", "ensemble") == "unclear", (
    "Neither the ensemble nor Bayes by Backprop"
)

# On the test digits
generator, doubt = np.random.default_rng(0), ours["test_doubt"]
by_chance = [100 * measures.calibration_error(generator.random(len(doubt)) < doubt, doubt) for _ in range(50)]
confidence, accuracy = 1 - doubt.mean(), 1 - ours["test_wrong"].mean()
assert score["bayesian"]["calibration_error"] > max(by_chance), "which is more than any of the invented ones"
assert confidence < accuracy, "Bayes by Backprop errs towards modesty"
ink = record.arrays["bayesian_epistemic_pixels"].mean() / record.arrays["bayesian_aleatoric_pixels"].mean()
assert ink > 1, "Oddness is not the only way to a high epistemic score"

# Away from the training data
quarter = list(record.arrays["angles"]).index(90)
right = {method: 1 - seen["rotated_wrong"][:, quarter].mean() for method, seen in outcomes.items()}
sure = {method: 1 - seen["rotated_doubt"][:, quarter].mean() for method, seen in outcomes.items()}
assert all(sure[method] > right[method] + 0.1 for method in outcomes), "Every method stays far too sure"

flagged = 0.001
caught = {by: np.interp(flagged, *roc_curve(*measures.detection(ours, by))[:2]) for by in ("entropy", "epistemic")}
assert caught["epistemic"] > caught["entropy"], "it helps where false alarms must be rare"
assert abs(score["bayesian"]["epistemic_auroc"] - score["bayesian"]["auroc"]) < 0.01, "hardly moves the AUROC"

garments = ours["fashion_epistemic"].sum() / ours["fashion_entropy"].sum()
misread = ours["test_epistemic"][ours["test_wrong"]].sum() / ours["test_entropy"][ours["test_wrong"]].sum()
fooled = np.mean(ours["fashion_doubt"] < 0.1)
assert min(garments, misread) > 0.5, "The parts do not divide as their names suggest"

# Verdict
best_member, *_, worst_member = sorted(record.arrays["member_wrong"].mean(axis=1))
short = runner.shipped_record(short_settings).summary
assert max(outcomes, key=lambda method: short[method]["auroc"]) == "bayesian", (
    "it is then the best at spotting garments"
)
assert all(score["bayesian"][measure] < short["bayesian"][measure] for measure in ("auroc", "error")), (
    "The better classifier is the worse alarm"
)

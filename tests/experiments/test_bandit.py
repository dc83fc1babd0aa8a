"""The mushroom bandit: its world against the exact regret rates, and its agents."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch

import bbb
from bbb_experiments import bandit
from bbb_experiments.bandit import Bandit, forgetting, world
from bbb_experiments.bandit.learners import FusedLearner, learner
from bbb_experiments.bandit.play import Agent
from bbb_experiments.data import Mushrooms, load_mushroom
from bbb_experiments.errors import UserError
from bbb_experiments.runs import Record, Run, runner
from bbb_experiments.workspace import Workspace

EDIBLE = np.arange(8124) < 4208
RATES = {0.0: 2.590, 1.0: 7.230, 0.5: 4.910}  # by the chance of eating
SMALL = {"updates": 4, "batch_size": 16, "units": 16}


def two_kinds():
    edible = torch.arange(20) % 2 == 0
    return Mushrooms(torch.stack([edible, ~edible], 1).float(), edible, checksum="")


def exact_rate(edible, chance):
    never, always = (sum(world.regrets(edible, np.full(len(edible), eat))).mean() for eat in (False, True))
    return (1 - chance) * never + chance * always


@pytest.mark.parametrize(("chance", "rate"), RATES.items())
def test_exact_regret_rates(chance, rate):
    assert exact_rate(EDIBLE, chance) == pytest.approx(rate, abs=5e-4)


@pytest.mark.parametrize(("chance", "rate"), RATES.items())
def test_the_rewards_that_are_paid_give_those_rates(chance, rate):
    steps = 400_000
    mushrooms, payoffs = (part.numpy() for part in world.encounters(torch.from_numpy(EDIBLE), steps, seed=0))
    edible, eaten = EDIBLE[mushrooms], np.random.default_rng(0).random(steps) < chance
    assert set(payoffs[edible]) == {5} and set(payoffs[~edible]) == {5, -35}
    assert np.mean(5 * edible - eaten * payoffs) == pytest.approx(rate, abs=0.1)
    assert not np.any(sum(world.regrets(edible, eaten=edible)))


def test_a_longer_run_meets_the_same_mushrooms_first_and_another_seed_does_not():
    short, long, other = (world.encounters(torch.from_numpy(EDIBLE), *how) for how in ((50, 1), (999, 1), (50, 2)))
    for part in range(2):
        assert torch.equal(short[part], long[part][:50])
        assert not torch.equal(short[part], other[part])


def test_inputs_are_the_features_and_a_one_hot_action():
    assert world.with_actions(torch.tensor([[7.0], [8.0]])).tolist() == [[7, 1, 0], [7, 0, 1], [8, 1, 0], [8, 0, 1]]


def live(settings, device="cpu", fused=True):
    agent = Agent(settings, two_kinds(), str(device), fused)
    edible = two_kinds().edible[agent.encounters.mushrooms]
    agent.encounters.payoffs.copy_(torch.where(edible, 5, -5))  # a mild poison, so that no bad start ends all eating
    with bbb.seeded(0, device=device):
        agent.learner.step.begin_epoch()
        for step in range(settings.steps):
            agent.interact(step)
    return agent, edible, agent.memory.rows % 2 == 1


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize(
    "own", [{"agent": "thompson", "pi": 1, "init_sigma": 0.2, "kl_scale": 0.02}, {"agent": "greedy", "epsilon": 0.1}]
)
def test_an_agent_learns_what_to_eat(own, fused, device):
    """So small a network now and then gives up eating for good, so it has a few lives."""
    for seed in range(6):
        settings = Bandit(seed=seed, steps=100, lr=0.01, init_mu_std=0.5, reward_sd=2, **SMALL, **own)
        agent, edible, eaten = live(settings, device, fused and device.type == "cpu")
        if (right := (eaten == edible)[-40:].float().mean()) > 0.85:
            break
    assert right > 0.85
    assert torch.equal(agent.memory.rewards, (eaten * agent.encounters.payoffs).float())
    assert next(agent.model.parameters()).device.type == device.type


def test_a_random_action_is_a_fair_coin():
    _, edible, eaten = live(Bandit(agent="greedy", epsilon=1, steps=1000, lr=0.02, **SMALL))
    for kind in edible, ~edible:
        assert eaten[kind].float().mean() == pytest.approx(0.5, abs=0.08)


def test_updates_come_from_the_buffer_alone():
    agent = Agent(Bandit(agent="greedy", steps=30, buffer=5, updates=8), two_kinds(), "cpu", fused=False)
    seen = []
    agent.learner.learn = lambda rows, *_: seen.append(rows) or 0.0
    for step in range(30):
        agent.interact(step)
        assert seen[-1].shape == (8, 64)
        assert set(seen[-1].flatten().tolist()) == set(agent.memory.rows[max(0, step - 4) : step + 1].tolist())


@pytest.mark.usefixtures("kernel")
@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
@pytest.mark.parametrize("own", [{"agent": "greedy"}, {"agent": "thompson"}, {"agent": "thompson", "samples": 2}])
def test_the_loop_in_c_is_the_step_from_python(own, optimizer):
    """An ordinary network is held to autograd, and a Bayesian one to the fused step, which has the same noise."""
    settings, inputs = Bandit(optimizer=optimizer, lr=1e-3, **SMALL, **own), world.with_actions(two_kinds().features)
    with bbb.seeded(0):
        rows, rewards, weights = torch.randint(40, (9, 16)), 10 * torch.randn(9, 16), torch.rand(9) / 100
    models, costs = [first := settings.perceptron(4, 1), copy.deepcopy(first)], []
    for model, in_c in zip(models, (True, False), strict=True):
        one = learner(model, settings.optimizer_for(model), inputs, 2.0, settings.samples or 1, in_c or settings.prior)
        assert isinstance(one, FusedLearner) == bool(in_c or settings.prior)
        with bbb.seeded(1):
            one.step.begin_epoch()
        batches = zip(inputs[rows], rewards, weights.tolist(), strict=True)
        costs.append(one.learn(rows, rewards, weights) if in_c else np.mean([one.step(*batch) for batch in batches]))
    assert costs[0] == pytest.approx(costs[1], rel=1e-5)
    torch.testing.assert_close(*(model.state_dict() for model in models), rtol=1e-6, atol=1e-6)
    assert (next(first.parameters()) - next(settings.perceptron(4, 1).parameters())).abs().max() > 1e-4


@pytest.mark.parametrize("fused", [True, False])
def test_thompson_sampling_averages_fresh_draws(fused):
    agent = Agent(Bandit(steps=1, init_sigma=0.1, **SMALL), two_kinds(), "cpu", fused)
    with bbb.seeded(0):
        agent.learner.step.begin_epoch()
        one, two = (torch.stack([agent.learner.values(0, draws) for _ in range(500)]).var(0) for draws in (1, 2))
    assert (one / two).tolist() == pytest.approx([2, 2], rel=0.3)


@pytest.mark.parametrize("name", ["thompson", "greedy"])
def test_a_step_runs_on_the_meta_device(name):
    agent = Agent(Bandit(agent=name, steps=1, **SMALL), two_kinds(), "meta", fused=False)
    assert agent.learner.values(0, 2).is_meta
    assert agent.learner.step(agent.learner.inputs[:3], torch.zeros(3, device="meta"), 0.1).is_meta


def test_kl_weights():
    assert Bandit(updates=4).kl_weights(held=9).tolist() == [0.25] * 4
    assert Bandit(updates=3, kl_shares="geometric").kl_weights(9).tolist() == pytest.approx([4 / 7, 2 / 7, 1 / 7])
    assert Bandit(updates=2, kl_shares="exact", kl_scale=0.5).kl_weights(128).tolist() == [0.25] * 2
    assert Bandit(kl_shares="exact").kl_weights(4096).sum() == 1


def test_the_summary():
    edible, eaten = np.array([1, 1, 0, 0, 0, 1], bool), np.array([1, 0, 1, 1, 0, 1], bool)
    assert Bandit().summarise({"edible": edible, "eaten": eaten}) == pytest.approx(
        {"regret": 35, "poison_eaten": 30, "food_passed_up": 5, "late_rate": 5, "early_share_eaten": 4 / 6}, abs=1e-6
    )


def test_late_regret_counts_a_mushroom_as_untried_until_its_first_meal(monkeypatch):
    shown = np.array([0, 1, 2, 2, 2, 0, 1, 1, 3, 3])
    monkeypatch.setattr(forgetting, "mushrooms_shown", lambda record: shown)
    arrays = {"edible": shown % 3 == 0, "eaten": np.array([1, 0, 0, 0, 0, 0, 1, 1, 0, 1], bool)}
    record = Record("bandit", {"steps": 10}, "", "", 1, {}, {}, arrays)
    expected = {"poison_eaten": 30 / 5, "food_passed_up": 10 / 5, "all": 40 / 5, "never_tried": (15 + 5) / 5}
    assert forgetting.late_regret(record) == expected


def test_a_records_mushrooms_are_found_again_from_its_seed(real_data):
    record = runner.shipped_record(bandit.plan("paper")[1])
    edible = load_mushroom(real_data).edible.numpy()
    np.testing.assert_array_equal(edible[forgetting.mushrooms_shown(record)], record.arrays["edible"])


def test_records_share_their_mushrooms_and_make_the_figures(any_data, tmp_path, device):
    workspace = Workspace.open("smoke", tmp_path, any_data, str(device))
    runs = [run.replace(steps=12) for run in bandit.plan("smoke")]
    records = workspace.records(runs)
    for seed in 10, 11:
        assert len({record.arrays["edible"].tobytes() for record in records if record.settings["seed"] == seed}) == 1
    ends = bandit.figure6(records, "smoke").data.query("step == 12").sort_values("seed", kind="stable")
    assert ends["regret"].tolist() == [record.summary["regret"] for record in records]
    for name, start in Run(workspace).replay(runs[0]).items():
        np.testing.assert_allclose(start, records[0].arrays[name][: len(start)], rtol=1e-4)


def test_figure6_draws_the_mean_and_the_quartiles_and_the_chart_every_run():
    records = [runner.shipped_record(run) for run in bandit.plan("paper")]
    regrets = [record.summary["regret"] for record in records if record.settings["agent"] == "thompson"]
    means, medians = bandit.figure6(records, "paper").figure.axes
    dots = bandit.runs_chart(records, "paper").figure.axes[0]
    steps, band = medians.collections[0].get_paths()[0].vertices.T
    assert means.lines[0].get_ydata()[-1] == pytest.approx(np.mean(regrets))
    assert medians.lines[0].get_ydata()[-1] == np.median(regrets)
    assert np.unique(band[steps == 50_000]) == pytest.approx(np.percentile(regrets, [25, 75]))
    assert dots.lines[0].get_xdata().tolist() == regrets


def test_a_run_with_no_late_regret_keeps_its_dot():
    record = runner.shipped_record(bandit.plan("paper")[0])
    flawless = replace(record, settings=record.settings | {"seed": 1}, summary=record.summary | {"late_rate": 0.0})
    assert bandit.runs_chart([record, flawless], "paper").figure.axes[1].get_xlim()[0] <= 0


def test_a_run_that_blows_up_is_recorded_as_diverged(any_data, tmp_path):
    [record] = Workspace.open("smoke", tmp_path, any_data).records([Bandit(optimizer="sgd", lr=10, steps=50, **SMALL)])
    assert "at step" in record.summary["diverged"]
    with pytest.raises(UserError, match="nothing to show"):
        bandit.figure6([record], "smoke")


def test_the_paper_profile_is_the_papers_protocol():
    runs = bandit.plan("paper")
    names = ("thompson", "greedy", "epsilon-1", "epsilon-5")
    assert [(run.name, run.seed) for run in runs] == [(name, seed) for seed in range(10, 25) for name in names]
    assert {(run.steps, run.updates, run.batch_size, run.buffer, run.units) for run in runs} == {
        (50_000, 64, 64, 4096, 100)
    }
    assert (runs[0].draws, runs[0].kl_scale) == (2, 1)


@pytest.mark.parametrize(
    "bad",
    [{"agent": "ucb"}, {"epsilon": 0.1}, {"agent": "greedy", "epsilon": 5}, {"agent": "greedy", "pi": 0.5}]
    + [{"steps": 0}, {"lr": "fast"}, {"reward_sd": 0}, {"kl_shares": "even"}, {"neg_log_sigma2": 1e9}, {"units": None}],
    ids=str,
)
def test_bad_settings_are_named(bad):
    with pytest.raises(UserError, match=list(bad)[-1]):
        Bandit(**bad)

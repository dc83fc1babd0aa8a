"""An agent's life: see a mushroom, choose, and learn from the latest rewards."""

import math

import torch
from torch import nn
from tqdm import tqdm

import bbb
from bbb.checkpoints import Checkpoint
from bbb_experiments.bandit import world
from bbb_experiments.bandit.learners import FusedLearner, learner
from bbb_experiments.bandit.settings import Bandit
from bbb_experiments.data import Mushrooms, load_mushroom
from bbb_experiments.runs import Arrays, Run


class Memory(nn.Module):
    """Every step so far: the network's input row, the reward, and the likelihood cost. A checkpoint keeps it."""

    def __init__(self, steps: int) -> None:
        super().__init__()
        self.rows = nn.Buffer(torch.zeros(steps, dtype=torch.int64))
        self.rewards = nn.Buffer(torch.zeros(steps))
        self.costs = nn.Buffer(torch.zeros(steps))


class Agent:
    def __init__(self, settings: Bandit, mushrooms: Mushrooms, device: str, fused: bool) -> None:
        self.settings, self.memory = settings, Memory(settings.steps)
        self.encounters = world.encounters(mushrooms.edible, settings.steps, settings.seed)
        inputs = world.with_actions(mushrooms.features).to(device)
        self.model = settings.perceptron(inputs.shape[1], 1).to(device)
        self.optimizer = settings.optimizer_for(self.model)
        self.learner = learner(
            self.model, self.optimizer, inputs, settings.reward_sd, settings.samples or 1, fused, settings.closed_form
        )

    def interact(self, step: int) -> None:
        settings, memory = self.settings, self.memory
        mushroom = int(self.encounters.mushrooms[step])
        if torch.rand(()) < (settings.epsilon or 0):
            eat = int(torch.randint(2, ()))
        else:
            eat = int(self.learner.values(mushroom, settings.draws or 1).argmax())
        memory.rows[step], memory.rewards[step] = 2 * mushroom + eat, eat * self.encounters.payoffs[step]

        held = min(step + 1, settings.buffer)
        recalled = step - torch.randint(held, (settings.updates, settings.batch_size))
        cost = self.learner.learn(memory.rows[recalled], memory.rewards[recalled], settings.kl_weights(held))
        if not math.isfinite(cost):
            raise bbb.DivergenceError(f"the loss became {cost} at step {step + 1}; try a lower learning rate")
        memory.costs[step] = cost


def run(settings: Bandit, run: Run) -> Arrays:
    return play(settings, load_mushroom(run.workspace.data), run, settings.steps)


def replay(settings: Bandit, run: Run) -> Arrays:
    arrays = play(settings, load_mushroom(run.workspace.data), Run(run.workspace), min(settings.steps, 5))
    return {name: arrays[name] for name in ("edible", "eaten", "rewards", "first_costs")}


def play(settings: Bandit, mushrooms: Mushrooms, run: Run, steps: int) -> Arrays:
    """The first ``steps`` of the run. Each stretch has a seed of its own, so that a checkpoint needs no generator."""
    kernel, device, _ = run.backend(settings)
    agent = Agent(settings, mushrooms, device, fused=bool(kernel))
    run.confirm(settings, isinstance(agent.learner, FusedLearner), agent.learner.inputs.device)
    parts = {"model": agent.model, "optimizer": agent.optimizer, "memory": agent.memory}
    saved = run.checkpoint and Checkpoint(run.checkpoint, settings.to_dict(), parts, None)
    stretches = math.ceil(steps / settings.stretch)
    history = saved.load(stretches) if saved and saved.path.exists() else bbb.History(seed=settings.seed)
    done = len(history) * settings.stretch
    with tqdm(total=steps, initial=min(done, steps), unit="step", **({} if run.progress else {"disable": True})) as bar:
        for first in range(done, steps, settings.stretch):
            for group, rate in zip(agent.optimizer.param_groups, settings.rates(first), strict=True):
                group["lr"] = rate
            with bbb.seeded(settings.seed, first, device=device):
                agent.learner.step.begin_epoch()
                for step in range(first, min(first + settings.stretch, steps)):
                    agent.interact(step)
                    bar.update()
            history.epochs.append({"median_sigma": median_sigma(agent.model)})
            if saved:
                saved.save(history)
    found = {
        "edible": mushrooms.edible[agent.encounters.mushrooms[:steps]],
        "eaten": agent.memory.rows[:steps] % 2 == 1,
        "rewards": agent.memory.rewards[:steps].to(torch.int8),
        "first_costs": agent.memory.costs[: min(steps, 2)],
        "median_sigma": torch.tensor(history["median_sigma"]),  # at the end of each stretch
    }
    return {name: values.numpy() for name, values in found.items()}


def median_sigma(model: nn.Module) -> float:
    sigmas = [q.sigma.flatten() for q in bbb.posteriors(model)]
    return torch.cat(sigmas).median().item() if sigmas else 0.0

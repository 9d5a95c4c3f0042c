"""The policy that every neural baseline ends up as, and what their learners have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from teduo_gym.agents.teduo.grounded import grounded
from teduo_gym.baselines.input_rows import RowFormat, RowWriter, place_of, split_words
from teduo_gym.baselines.network import Actor, Memory, Sizes
from teduo_gym.core import files
from teduo_gym.core.curves import Curves
from teduo_gym.core.errors import ConfigError, StorageError
from teduo_gym.core.policy import Episode, Policy, temperature_after
from teduo_gym.core.state import State, check_goal
from teduo_gym.language.own_reader import load_reader
from teduo_gym.language.reader import GoalReader
from teduo_gym.models.sentences import ENCODER
from teduo_gym.world.rule_files import load_rules, save_rules, shipped_rules
from teduo_gym.world.rules import Rules

WARMUP_STEPS = 20
UPDATES_A_POINT = 50


@dataclass
class _Memory:
    writer: RowWriter
    recurrent: Memory
    visits: Counter[tuple[int, ...]] = field(default_factory=Counter)


class NeuralPolicy(Policy):
    """Greedy in a new situation, and sampled in one that it has been in before, to break loops.

    Given a `reader` it sees the state as abstracted by `rules`; without one, the raw state and the goal's words.
    It runs and loads without d3rlpy or Stable-Baselines3, whichever trained it.
    """

    def __init__(self, sizes: Sizes, reader: GoalReader | None = None, rules: Rules | None = None) -> None:
        super().__init__()
        self.reader, self.actor = reader, Actor(sizes)
        self.row_format = RowFormat(
            abstracted=reader is not None, encoder=sizes.encoder, rules=rules or shipped_rules()
        )

    def writer(self, goal: str, state: State, learning: bool = False) -> RowWriter:
        read = self.reader.read(goal, state) if self.reader else None
        return RowWriter(self.row_format, goal, read, learning)

    def begin(self, goal: str, state: State) -> _Memory:
        return _Memory(self.writer(goal, state), self.actor.blank_memory(1))

    @torch.no_grad()
    def act(self, episodes: Sequence[Episode]) -> list[int]:
        rows = np.stack([episode.memory.writer.see(episode.state) for episode in episodes])
        hidden, cell = (torch.cat([e.memory.recurrent[part] for e in episodes], 1) for part in (0, 1))
        features = self.actor.encoder(torch.from_numpy(rows))
        scores, (hidden, cell) = self.actor(features[:, None], (hidden, cell))
        for number, episode in enumerate(episodes):
            episode.memory.recurrent = hidden[:, number, None], cell[:, number, None]
        return [_choose(episode, own) for episode, own in zip(episodes, scores[:, 0].numpy(), strict=True)]

    def explain(self, goal: str, state: State | None = None) -> str:
        if self.reader:
            return self.reader.explain(goal, state)
        if encoder := self.row_format.encoder:
            return f"{encoder} encodes {check_goal(goal).strip()!r}, and a GRU reads its tokens."
        unknown = [word for word in split_words(check_goal(goal)) if word not in self.row_format.vocabulary]
        passed = f" It passes over the words that it never met: {', '.join(unknown)}." if unknown else ""
        return f"A GRU reads {goal.strip()!r} word by word.{passed}"

    def save(self, folder: str | Path) -> None:
        folder = Path(folder)
        if self.reader:
            self.reader.save(folder / "reader.json")
            save_rules(self.row_format.rules, folder)
        weights = {name: tensor.numpy() for name, tensor in self.actor.state_dict().items()}
        inputs = {name: value for name, value in vars(self.row_format).items() if name != "rules"}
        notes = {"sizes": asdict(self.actor.sizes), **inputs}
        files.write_arrays(folder / "actor.safetensors", "actor", weights, notes)
        files.write_json(folder / "agent.json", "agent", {"policy": "neural"})

    @classmethod
    def load(cls, folder: str | Path, reader: Any = None) -> NeuralPolicy:
        path = Path(folder) / "actor.safetensors"
        weights, notes = files.read_arrays(path, "actor")
        try:
            reader = load_reader(path.with_name("reader.json"), reader) if notes["abstracted"] else None
            policy = cls(Sizes(**notes["sizes"]), reader)
            policy.row_format.vocabulary = notes["vocabulary"]
            policy.row_format.style = notes.get("style", "compact-v1")
            if reader and policy.row_format.style != "compact-v1":
                policy.row_format.rules = load_rules(path.parent)
                policy.reader = grounded(reader, policy.row_format.rules)
            policy.actor.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        except (KeyError, TypeError, RuntimeError) as error:
            raise StorageError(f"{path} does not fit this release's network. Train it again.") from error
        return policy


def _choose(episode: Episode, scores: np.ndarray) -> int:
    state = episode.state
    situation = *place_of(state), state.heading, state.hand, state.front
    temperature = temperature_after(episode.memory.visits[situation])
    episode.memory.visits[situation] += 1
    return int(np.argmax(scores + temperature * episode.rng.gumbel(size=len(scores))))


class Learner(ABC):
    """Trains `policy` in place, one update at a time, so that the caller decides when to look and stop.

    Without a `reader` it reads the goal through a pretrained sentence encoder, which knows words that no
    training goal holds.
    """

    optimizer: torch.optim.Optimizer
    updates_a_step = 1  # how many gradient steps one call of `step` takes

    def __init__(
        self, sizes: Sizes, reader: GoalReader | None, rules: Rules | None, learning_rate: float, seed: int
    ) -> None:
        torch.manual_seed(seed)
        sizes = sizes if reader else replace(sizes, encoder=sizes.encoder or ENCODER)
        self.policy, self.rng = NeuralPolicy(sizes, reader, rules), np.random.default_rng(seed)
        self.learning_rate, self.updates = learning_rate, 0
        self.curves = Curves()  # given one with a folder, it writes the training loss there

    def fit(self, updates: int) -> NeuralPolicy:
        if updates < 1:
            raise ConfigError(f"Cannot train for {updates} updates. Ask for at least 1.")
        for update in range(updates):
            self.step(update / updates)
        self.curves.write()
        return self.policy

    def step(self, done: float) -> None:
        """One update. The learning rate falls to zero as `done`, the share of training behind us, nears 1."""
        self.updates += self.updates_a_step
        warmth = self.updates / self.updates_a_step / WARMUP_STEPS
        for group in self.optimizer.param_groups:
            group["lr"] = self.learning_rate * min(warmth, 1 - done)
        self.curves.add_loss(self.updates, self._update(), UPDATES_A_POINT // self.updates_a_step)

    @abstractmethod
    def _update(self) -> float:
        """Returns the loss."""

"""The language model with no fine-tuning (appendix B.6): a plain prompt, or examples and chain of thought."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from teduo_gym.abstraction.listing import list_state
from teduo_gym.baselines.lessons import Material
from teduo_gym.core import cells, files
from teduo_gym.core.errors import ConfigError
from teduo_gym.core.policy import Episode, Policy
from teduo_gym.core.state import State
from teduo_gym.models.addresses import Address
from teduo_gym.models.engine import CannotScore, Engine, Sampling
from teduo_gym.models.model import LanguageModel, open_model, saved_model

# After Figure B.6, less two rules that do not hold in BabyAI and the action `done`, which does nothing.
RULES = """\
The state of the environment is given by the STATE. The possible actions are { 0: turn left, 1: turn right, \
2: move forward in the direction faced by the agent, 3: pick up an object, 4: drop an object, \
5: toggle/activate an object }. An object that has been picked up is placed in the agent inventory. \
The agent acts on the tile that it faces. x grows to the east and y to the south. If the coordinates of the \
destination are mentioned, the agent must go to this exact tile. Make sure you are facing the right \
direction before using the action "2".
You output the list of numbers associated with the optimal sequence of actions to achieve the GOAL.
"""
EXAMPLES = "To help you, I provide examples of optimal sequences of actions.\n"
THINK = (
    "Now, I will present you a GOAL to be achieved. First, explain how you can use the actions to move "
    "around the grid. Then, as in the examples, output the list of actions.\n"
)
REASONING, ANSWER = "Reasoning: Let's think step by step.", "Sequence of actions: ["
REASONING_TOKENS, ANSWER_TOKENS = 48, 36
DRAWS = 100


@dataclass
class _Memory:
    queue: list[int] = field(default_factory=list)
    prompts: list[str] = field(default_factory=list)  # those that were answered in writing


class PromptedPolicy(Policy):
    """Asks for a list of actions, plays it, and asks again. With `examples` it first reasons in writing.

    A greedy answer may hold no action, or lead back to the same state for ever, and on a CPU it takes
    seconds. So in those cases, and once an episode has had `questions` answers, the next `DRAWS` actions
    are sampled from the model's probabilities for the first action of its list. A server that gives
    no probabilities samples one list, and each action is drawn about as often as it occurs there.
    """

    def __init__(self, model: str | LanguageModel, examples: Sequence[str] = (), questions: int = 3) -> None:
        super().__init__()
        if questions < 0:
            raise ConfigError(f"questions is {questions}. Give 0 or more.")
        self.model, self.examples, self.questions = open_model(model), list(examples), questions
        self._can_score = True

    def begin(self, goal: str, state: State) -> _Memory:
        return _Memory()

    def act(self, episodes: Sequence[Episode]) -> list[int]:
        for episode in episodes:
            memory = episode.memory
            if not memory.queue:
                prompt = self.prompt(episode.goal, episode.state)
                memory.queue = self._written(prompt, memory) or self._drawn(prompt, episode.rng)
        return [episode.memory.queue.pop(0) for episode in episodes]

    def prompt(self, goal: str, state: State) -> str:
        shown = [f"### Example {number}:\n{text}\n" for number, text in enumerate(self.examples, 1)]
        return "\n".join([RULES, *([EXAMPLES, *shown, THINK] if shown else []), _question(goal, state)])

    def explain(self, goal: str) -> str:
        return f"{super().explain(goal)} It goes into the prompt of {self.model.name}."

    def save(self, folder: str | Path) -> None:
        """The model is saved by name."""
        settings = {"model": self.model.name, "examples": self.examples, "questions": self.questions}
        files.write_json(Path(folder) / "agent.json", "agent", {"policy": "prompted", **settings})

    @classmethod
    def load(cls, folder: str | Path) -> PromptedPolicy:
        stored = files.read_json(Path(folder) / "agent.json", "agent")
        if "://" in stored["model"]:  # refused now, and not at the first goal: every one would be sent there
            Address.parse(stored["model"]).check_allowed()
        return cls(saved_model(stored["model"]), stored["examples"], stored["questions"])

    def _written(self, prompt: str, memory: _Memory) -> list[int]:
        if len(memory.prompts) >= self.questions or prompt in memory.prompts:
            return []
        memory.prompts.append(prompt)
        if self.examples:
            thoughts = self.model.generate([prompt + REASONING], REASONING_TOKENS)[0]
            prompt += f"{REASONING}{thoughts.partition(ANSWER)[0].rstrip()}\n"
        return read_actions(self.model.generate([prompt + ANSWER], ANSWER_TOKENS)[0])

    def _drawn(self, prompt: str, rng: np.random.Generator) -> list[int]:
        scores = self._first_action(prompt + ANSWER, rng)
        return np.argmax(scores + rng.gumbel(size=(DRAWS, cells.DONE)), axis=1).tolist()

    def _first_action(self, prompt: str, rng: np.random.Generator) -> np.ndarray:
        if self._can_score:
            try:
                return self.model.log_likelihoods([prompt], [str(action) for action in range(cells.DONE)])
            except CannotScore:
                self._can_score = False
        assert isinstance(self.model, Engine), "only a server cannot score"
        (answer,) = self.model.sample([prompt], [Sampling(ANSWER_TOKENS, 1.0, int(rng.integers(2**31)))])
        return np.log(np.bincount(np.array(read_actions(answer), int), minlength=cells.DONE) + 1 / cells.DONE)


def choose_examples(material: Material, count: int = 2, seed: int = 0) -> list[str]:
    """Demonstrations from step 2, as text. They are short enough that an answer like them is not cut off."""
    draw, rng = material.demonstrations(), np.random.default_rng(seed)
    lessons = sorted((draw(rng) for _ in range(10 * count)), key=lambda x: abs(len(x.actions) - 8))[:count]
    return [_question(x.text, x.states[0]) + ANSWER + ", ".join(map(str, x.actions)) + "]" for x in lessons]


def read_actions(answer: str) -> list[int]:
    """The actions that open an answer, which follows an opening bracket.

    >>> read_actions('1, "2", 2, 17, 5] and then 3')
    [1, 2, 2, 5]
    """
    return [int(digit) for digit in re.findall(r"\b[0-5]\b", re.split(r"[]\n]", answer.lstrip())[0])]


def _question(goal: str, state: State) -> str:
    return f"GOAL: {' '.join(goal.split())}\nSTATE: {_describe(state)}\n"


def _describe(state: State) -> str:
    """The full listing, but for whole lines of wall, whose tiles would be three quarters of the prompt."""
    if state.frame:
        known = np.argwhere(state.grid != cells.UNSEEN)
        (left, top), (right, bottom) = known.min(axis=0).tolist(), known.max(axis=0).tolist()
        grid = state.grid[left : right + 1, top : bottom + 1]
        grid = np.where(grid == cells.UNSEEN, np.uint16(cells.EMPTY), grid)
        seen = State(grid, state.x - left, state.y - top, state.heading, state.hand)
        return f"Only what has been seen so far is listed.\n{list_state(seen)}"
    wall = cells.kind(state.grid) == cells.WALL
    solid = wall | (cells.kind(state.grid) == cells.DOOR)
    columns, rows = solid.all(axis=1), solid.all(axis=0)
    rest = np.where(wall & (columns[:, None] | rows), cells.EMPTY, state.grid)
    xs, ys = (", ".join(map(str, np.flatnonzero(full))) for full in (columns, rows))
    listing = list_state(replace(state, grid=rest))
    return f"Walls, with doors in them, run along x = {xs} and y = {ys}.\n{listing}"

"""The abstractions that a fine-tuned model can be given, by name."""

from collections.abc import Callable, Hashable
from typing import Protocol

from teduo_gym.abstraction import scene, scene_v1
from teduo_gym.abstraction.listing import list_state
from teduo_gym.abstraction.names import Names
from teduo_gym.abstraction.own import OwnAbstraction, OwnDescriber
from teduo_gym.abstraction.styles import Style
from teduo_gym.abstraction.words import POSITION_WORDS, VERBS
from teduo_gym.core.cells import ACTIONS, DONE
from teduo_gym.core.state import State
from teduo_gym.language.goals import Clause
from teduo_gym.world.traits import Traits

Wording = Style | OwnAbstraction


class Describer(Protocol):
    """Puts one episode into words."""

    def note(self, marked: State, clause: Clause) -> Hashable:
        """Take in the next state. A plan is dropped when what this returns changes."""

    def has_prospects(self) -> bool:
        """False if there is no point in asking for a plan."""

    def describe(self) -> str: ...


class Listing(scene.Compact):
    """The paper's prompt: every feature, by its coordinates. The goal is `text`, or else the clause."""

    def __init__(self, traits: Traits, text: str = "") -> None:
        super().__init__(traits)
        self._text = text

    def describe(self) -> str:
        return (
            "You control an agent in a grid world. Give the actions that lead to the goal, "
            f"from: {', '.join(ACTIONS[:DONE])}.\n"
            f"STATE: {list_state(self.marked, self.clause.vocabulary, self.traits)}\n"
            f"GOAL: {self._text or self.clause}\nACTIONS"
        )


DESCRIBERS: dict[Style, Callable[[Traits], Describer]] = {
    "compact": scene.Compact,
    "listing": Listing,
    "compact-v1": lambda traits: scene_v1.CompactV1(),
}
QUOTING = ("paper", "direct")
FIRST_WORDS = tuple(dict.fromkeys(VERBS.values()))
WORDS = (*POSITION_WORDS, *scene.WORDS)
"""Those of the compact description. Their embeddings are trained."""


def describer(style: Wording, traits: Traits, text: str = "") -> Describer:
    """Only "paper" and "direct" show `text`, the goal as it was given."""
    if style in QUOTING:
        return Listing(traits, text) if style == "paper" else Names(traits, text)
    return OwnDescriber(traits, style) if isinstance(style, OwnAbstraction) else DESCRIBERS[style](traits)

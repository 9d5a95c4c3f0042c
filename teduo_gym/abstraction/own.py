"""A user's own abstraction, for the student's prompt and for the wrappers alike."""

from typing import Any, Protocol

from teduo_gym.abstraction.listing import list_state
from teduo_gym.abstraction.scene import Compact
from teduo_gym.core import parts
from teduo_gym.core.errors import ConfigError
from teduo_gym.core.state import State
from teduo_gym.language.goals import Clause
from teduo_gym.world.traits import Traits


class Abstraction(Protocol):
    """Either method may be left out, and a plain function is taken for `select`."""

    def select(self, marked: State, clause: Clause, traits: Traits, /) -> State:
        """What the clause needs of a state in which its things bear `TARGET` and `ANCHOR`. Default: all."""

    def describe(self, selected: State, clause: Clause, traits: Traits, /) -> str:
        """What `select` has kept, in words. Default: its listing, and the clause."""


class OwnAbstraction:
    """Fills in the defaults, and checks what the user's methods return."""

    def __init__(self, part: Any) -> None:
        self.name, own = parts.name_of(part), parts.find(part, "abstraction")
        self._describe = getattr(own, "describe", _listed)
        only_describes = hasattr(own, "describe") and not hasattr(own, "select")
        self._select = None if only_describes else parts.method(own, "abstraction", "select")

    def select(self, marked: State, clause: Clause, traits: Traits) -> State:
        if not self._select:
            return marked
        selected = self._select(marked.holding(marked.grid.copy(), marked.hand), clause, traits)
        if not (isinstance(selected, State) and selected.grid.shape == marked.grid.shape):
            raise ConfigError(
                f"{self.name} must select a State with a grid of the same shape, as state.holding(grid, hand) is."
            )
        return selected

    def describe(self, marked: State, clause: Clause, traits: Traits) -> str:
        text = self._describe(self.select(marked, clause, traits), clause, traits)
        if not isinstance(text, str):
            raise ConfigError(f"{self.name} describes a state as {text!r:.80}. Return a string.")
        return text


class OwnDescriber(Compact):
    """The student is asked at the same moments as with the compact prompt."""

    def __init__(self, traits: Traits, abstraction: OwnAbstraction) -> None:
        super().__init__(traits)
        self._abstraction = abstraction

    def describe(self) -> str:
        return self._abstraction.describe(self.marked, self.clause, self.traits)


def _listed(selected: State, clause: Clause, traits: Traits) -> str:
    return f"{list_state(selected, clause.vocabulary)}\nGOAL: {clause}"

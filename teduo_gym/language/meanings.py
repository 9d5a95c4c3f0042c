"""What a world's names mean to a reader: which of them a phrase stands for, and what can happen to each kind."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from teduo_gym.core.vocabulary import Vocabulary
from teduo_gym.language.linker import Use
from teduo_gym.language.words import spoken, stem
from teduo_gym.world.abilities import STOCK, Abilities, Assumed
from teduo_gym.world.events import Event

LINKED = 0.5  # the chance from which a phrase is taken to stand for a name

Chances = Callable[[str, tuple[str, ...], Use], list[float]]
"""That a phrase, so used, stands for each of some names."""


@dataclass(frozen=True)
class Meanings:
    vocabulary: Vocabulary
    abilities: Abilities
    chances: Chances
    may_bring: Callable[[str, str, tuple[str, ...]], bool]  # as `Linker.may_bring`

    def links(self, phrase: str, names: Iterable[str], use: Use, least: float = LINKED) -> dict[str, float]:
        """The names that the phrase may stand for, with their chances. A name's own words stand for it alone."""
        said = {name: words for name in names if (words := spoken(name))}
        for form in (str, stem):
            if same := [name for name, words in said.items() if form(words) == form(phrase)]:
                return dict.fromkeys(same, 1.0)
        chances = self.chances(phrase, tuple(said.values()), use)
        return {name: chance for name, chance in zip(said, chances, strict=True) if chance >= least}

    def allows(self, kind: str | None, event: Event) -> bool:
        """Whether it is not ruled out."""
        ability = self.abilities.get(kind or "")
        return not ability or bool(ability.events & event)

    def expects(self, kind: str | None, event: Event) -> bool:
        """Whether it is known to happen, in this world or else in MiniGrid."""
        ability = self.abilities.get(kind or "") or STOCK.get(kind or "")
        return bool(ability and ability.events & event)

    def is_learned(self, kind: str) -> bool:
        """Whether its abilities come from this world's data."""
        return kind in self.abilities and not isinstance(self.abilities[kind], Assumed)

    def states_of(self, kind: str | None) -> tuple[str, ...]:
        """The names of a kind's states, or those of every kind."""
        states = self.vocabulary.states
        return states.get(kind, ()) if kind else tuple(dict.fromkeys(sum(states.values(), ())))

    def reachable(self, kind: str) -> list[str]:
        """The named states that the agent may bring a kind into."""
        ability, names = self.abilities.get(kind), self.states_of(kind)
        return [name for number, name in enumerate(names) if not ability or number in ability.states]

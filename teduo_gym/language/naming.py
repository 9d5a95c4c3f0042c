"""From a noun, and the words that belong to it, to the things that it may mean."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from teduo_gym.core.errors import GoalError
from teduo_gym.core.state import State
from teduo_gym.language.linker import OBJECT, ORDINARY, Use
from teduo_gym.language.meanings import Meanings
from teduo_gym.language.tags import NOUNS, TRAITS, Role, Word
from teduo_gym.language.things import OPENING, Pick, Thing
from teduo_gym.language.words import LONGEST_NAME, kinds_of_things, spoken

PRESENT = 0.5  # added to the chance of a reading whose thing is in the grid
SEEN = 0.35  # and to that of a kind that the world's data hold
TIE = 0.05  # two readings this close are refused as ambiguous
MOST_TRAITS = 6

PLACES = {Role.YOUR_LEFT: "left", Role.YOUR_RIGHT: "right", Role.FRONT: "front", Role.BEHIND: "behind"}
PLACES |= {Role.LEFT: "left", Role.RIGHT: "right"}
PICKS = {
    Role.NEAR: "nearest",
    Role.FAR: "farthest",
    Role.WITH: "room",
    Role.HERE: "room",
    Role.ELSEWHERE: "other room",
    **{
        role: f"{role.name.removeprefix('ROOM_').lower()} room"
        for role in Role
        if role.name.startswith("ROOM_")
    },
}
"""The other roles that pick a thing out are named as their picks are."""


class Reading(NamedTuple):
    thing: Thing
    score: float = 0.0
    notes: tuple[str, ...] = ()


def unrivalled(readings: Sequence[Reading]) -> Reading:
    """The first, unless the second is as good."""
    best, *others = readings
    if others and best.score - others[0].score < TIE:
        raise GoalError(f"it may mean {best.thing} or {others[0].thing}. Use the world's own names.")
    return best


class Namer:
    def __init__(self, words: Sequence[Word], meanings: Meanings, state: State | None) -> None:
        self._words, self._meanings, self._state = words, meanings, state
        self._kinds = kinds_of_things(meanings.vocabulary)
        self._join_names()

    def _join_names(self) -> None:
        """Words that spell a kind's name are one noun, however they were tagged: "red_button" has no colour."""
        names = set(map(spoken, self._kinds))
        for end, noun in enumerate(self._words):
            for start in range(max(0, end + 1 - LONGEST_NAME), end if noun.role in NOUNS else 0):
                parts = self._words[start:end]
                is_name = " ".join(word.text for word in (*parts, noun)) in names
                if is_name and not any(word.role in NOUNS for word in parts):
                    for word in parts:
                        word.role, word.parent, word.sureness = Role.PART, noun, 1.0

    def below(self, parent: Word, *roles: Role) -> list[Word]:
        return [word for word in self._words if word.parent is parent and word.role in roles]

    def phrase(self, head: Word) -> str:
        parts = [head, *self.below(head, Role.PART)]
        return " ".join(word.text for word in self._words if word in parts)

    def readings(self, noun: Word, earlier: Thing | None, trait: Word | None = None) -> list[Reading]:
        """The likeliest first. `earlier` is what "it" would be. `trait` is the "blue" of "the red and blue doors"."""
        if rows := self.below(noun, Role.Y):
            return [Reading(self._tile(noun, rows))]
        if noun.refers and not self.below(noun, *set(Role) - {Role.PART, Role.VERB, Role.ANCHOR}):
            if not earlier:
                raise GoalError(f"nothing is named for {self.phrase(noun)!r} to stand for. Name the thing.")
            return [Reading(earlier)]
        traits = self.below(noun, Role.TRAIT)
        if trait:
            traits = [word for word in traits if not self._is_color(word)] + [trait]
        if len(self.below(noun, *TRAITS)) > MOST_TRAITS:
            raise GoalError(f"too much is said of {self.phrase(noun)!r}. Give its colour and its place.")
        kinds, adjectives = self._kinds_of(noun, traits, earlier)
        found, errors = [], []
        for kind in kinds:
            try:
                found += [self._qualified(noun, each, earlier) for each in self._described(kind, adjectives)]
            except GoalError as error:
                errors.append(error)
        if not found:
            raise errors[0]
        ranked = sorted(map(self._weighed, found), key=lambda reading: -reading.score)
        return [each for i, each in enumerate(ranked) if all(each.thing != r.thing for r in ranked[:i])]

    def _tile(self, x: Word, rows: list[Word]) -> Thing:
        numbers = [self.phrase(x), *(word.text for word in rows)]
        if len(numbers) != 2 or not all(map(str.isdecimal, numbers)) or self.below(x, *NOUNS - {Role.ANCHOR}):
            raise GoalError("a tile takes two whole numbers from 0 up, as in 'the tile (3,4)'.")
        return Thing(tile=(int(numbers[0]), int(numbers[1])))

    def _kinds_of(
        self, noun: Word, traits: list[Word], earlier: Thing | None
    ) -> tuple[list[Reading], list[str]]:
        """The kinds that a noun may be, and the adjectives that are left to read."""
        adjectives = [self.phrase(trait) for trait in traits]
        if noun.refers:
            return [Reading(Thing(earlier.kind if earlier else None))], adjectives
        phrase = self.phrase(noun)
        names, (*first, last) = [*self._kinds, OBJECT, OPENING], phrase.split()
        links = self._meanings.links(phrase, names, Use.NOUN)
        if links and all(map(self._is_missing, links)):  # "the box", in a world of crates
            learned = filter(self._meanings.is_learned, self._kinds)
            links = self._meanings.links(phrase, learned, Use.NOUN) or links
        if first and not links:
            head = self._meanings.links(last, names, Use.NOUN)
            if head.keys() & {OBJECT, "floor"}:  # "the ice tile"
                links = self._meanings.links(" ".join(first), self._kinds, Use.NOUN)
            if head and not links:
                phrase, links, adjectives = last, head, [*adjectives, " ".join(first)]
        for adjective in adjectives if OBJECT in links and OBJECT not in self._kinds else ():
            if shaped := self._shaped(adjective):
                phrase, links, adjectives = adjective, shaped, [a for a in adjectives if a != adjective]
                break
        if not links:
            raise GoalError(f"this world has no {phrase!r}. Its things are: {', '.join(self._kinds)}.")
        ranked = sorted(links, key=lambda name: -links[name])
        general = {} if OBJECT in self._kinds else {OBJECT: None}
        return [Reading(Thing(general.get(n, n)), links[n], _linked(phrase, n)) for n in ranked], adjectives

    def _shaped(self, adjective: str) -> dict[str, float]:
        """The kinds that an adjective picks out of all objects, as "round" does. Colours and states pick none."""
        meanings = self._meanings
        if meanings.links(adjective, [*meanings.vocabulary.colors, *meanings.states_of(None)], Use.ADJECTIVE):
            return {}
        return meanings.links(adjective, self._kinds, Use.NOUN)

    def _is_missing(self, kind: str) -> bool:
        """Whether a kind is only in MiniGrid's table: neither the world's data nor the whole grid hold it."""
        state, meanings = self._state, self._meanings
        if not state or state.frame or kind not in self._kinds or meanings.is_learned(kind):
            return False
        return not Thing(kind).is_in(state, meanings.vocabulary)

    def _is_color(self, trait: Word) -> bool:
        return bool(self._meanings.links(self.phrase(trait), self._meanings.vocabulary.colors, Use.ADJECTIVE))

    def _described(self, kind: Reading, adjectives: list[str]) -> list[Reading]:
        found = []
        for traits in product(*(self._traits(adjective, kind.thing.kind) for adjective in adjectives)):
            colors = {trait.thing.color for trait in traits if trait.thing.color}
            states = {trait.thing.state for trait in traits if trait.thing.state}
            if len(colors) < 2 and len(states) < 2:
                but_not = sum((trait.thing.but_not for trait in traits), ())
                color, state = min(colors, default=None), min(states, default=None)
                thing = replace(kind.thing, color=color, state=state, but_not=but_not)
                parts = (kind, *traits)
                found.append(Reading(thing, sum(p.score for p in parts), sum((p.notes for p in parts), ())))
        if not found:
            raise GoalError(f"no one thing is {' and '.join(map(repr, adjectives))}. Join them by 'or'.")
        return found

    def _traits(self, adjective: str, kind: str | None) -> list[Reading]:
        """What an adjective may say of a kind, the likeliest first."""
        colors, states = self._meanings.vocabulary.colors, self._meanings.states_of(kind)
        if len(set(adjective.split()) & set(map(spoken, colors))) > 1:
            raise GoalError(f"no one thing is {adjective!r}. Give one colour, or join them by 'or'.")
        links = self._meanings.links(adjective, [*colors, *states, ORDINARY], Use.ADJECTIVE)
        if adjective.startswith("un") and adjective[2:] in states and max(links.values(), default=0) < 1:
            return [Reading(Thing(but_not=(Thing(state=adjective[2:]),)))]
        if not links:
            listed = f", and the states of {Thing(kind)} are: {', '.join(states)}" if states else ""
            raise GoalError(f"nothing here is {adjective!r}. The colours are: {', '.join(colors)}{listed}.")
        best = max(links, key=links.__getitem__)
        if best == ORDINARY and links[best] - max(links.get(name, 0) for name in [*colors, *states]) > TIE:
            return [Reading(Thing(), notes=(f"{adjective!r} is passed over.",))]
        return [
            Reading(
                Thing(state=name) if name in states else Thing(color=name),
                links[name],
                _linked(adjective, name),
            )
            for name in sorted(links.keys() - {ORDINARY}, key=lambda name: (-links[name], name))
        ]

    def _qualified(self, noun: Word, reading: Reading, earlier: Thing | None) -> Reading:
        """With its place, its alternatives and its exceptions."""
        thing, notes = reading.thing, list(reading.notes)

        def read(word: Word) -> Thing:
            if word.role in TRAITS:
                found = unrivalled(self._traits(self.phrase(word), thing.kind))
                if found.thing == Thing():
                    raise GoalError(f"{self.phrase(word)!r} tells no things of this world apart.")
            else:
                found = unrivalled(self.readings(word, Thing(thing.kind)))
            notes.extend(found.notes)
            return found.thing

        for word in self.below(noun, *set(Role) - TRAITS - _STRUCTURE):
            if word.role in PLACES and not thing.place:
                thing = self._placed(thing, word.role)
            else:
                how = (PICKS | PLACES).get(word.role, word.role.name.lower().replace("_", " "))
                pick = Pick(how, read(word) if word.role in NOUNS else None)
                thing = replace(thing, picks=tuple(dict.fromkeys([*thing.picks, pick])))
        or_else = [
            replace(thing, color=other.color or thing.color, state=other.state or thing.state)
            for other in map(read, self.below(noun, Role.OR_TRAIT))
        ]
        or_else += map(read, self.below(noun, Role.OR))
        but_not = [*thing.but_not, *map(read, self.below(noun, Role.NOT_TRAIT, Role.NOT))]
        but_not = [each for other in but_not for each in (replace(other, or_else=()), *other.or_else)]
        kept = [other for other in but_not if any(_may_overlap(other, each) for each in (thing, *or_else))]
        thing = replace(thing, or_else=tuple(or_else), but_not=tuple(kept))
        return Reading(thing, reading.score, tuple(notes))

    def _placed(self, thing: Thing, role: Role) -> Thing:
        """As BabyAI means it: beside the agent, in its room. If the whole grid holds no such thing, more widely."""
        placed, state = replace(thing, place=PLACES[role]), self._state
        if not state or state.frame or placed.is_in(state, self._meanings.vocabulary):
            return placed
        how = {Role.LEFT: "west", Role.RIGHT: "east"}.get(role, PLACES[role])
        wider = replace(thing, picks=(*thing.picks, Pick(how)))
        return wider if wider.is_in(state, self._meanings.vocabulary) else placed

    def _weighed(self, reading: Reading) -> Reading:
        thing = reading.thing
        seen = not thing.kind or self._meanings.is_learned(thing.kind)
        present = self._state is not None and thing.anywhere().is_in(self._state, self._meanings.vocabulary)
        return reading._replace(score=reading.score + SEEN * seen + PRESENT * present)


_STRUCTURE = {Role.PART, Role.VERB, Role.Y, Role.ANCHOR, Role.OR, Role.NOT}


def _linked(phrase: str, name: str) -> tuple[str, ...]:
    return () if phrase == spoken(name) else (f"{phrase!r} is read as {name!r}.",)


def _may_overlap(one: Thing, other: Thing) -> bool:
    """If not, "the blue ball, not the red one" says no more than "the blue ball"."""
    pairs = ((getattr(one, name), getattr(other, name)) for name in ("kind", "color", "state"))
    opposite = {one.place, other.place} in ({"left", "right"}, {"front", "behind"})
    return not opposite and all(None in pair or pair[0] == pair[1] for pair in pairs)

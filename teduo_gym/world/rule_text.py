"""Rules in words, for a person."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from teduo_gym.core import cells
from teduo_gym.core.cells import COLOR, EMPTY, KIND, SORT, STATUS
from teduo_gym.core.vocabulary import Vocabulary
from teduo_gym.world.effects import (
    AGENT,
    ANYWHERE,
    BEYOND,
    FRONT,
    HAND,
    HEADING,
    NOTHING,
    NOWHERE,
    OFFSETS,
    SAME,
    UNDER,
    UNPAIRED,
    Condition,
    Edit,
    Outcome,
    Pattern,
    Rule,
    Score,
)
from teduo_gym.world.rules import Rules

_PLACES = {
    HAND: "the hand",
    FRONT: "the tile in front",
    BEYOND: "the tile beyond",
    UNDER: "the tile underfoot",
}
_TURNS = ("", "turns right", "turns round", "turns left")
_COMPASS = ("east", "south", "west", "north")


def rules_in_words(rules: Rules) -> str:
    """One paragraph for each rule. Rules that differ only in what is in front are merged."""
    words, merged = _Words(rules.vocabulary), defaultdict(list)
    for rule in rules.rules:
        if rule.front is not None:
            merged[_gist(rule, rule.front)].append(rule)
    lines: list[str] = []
    for gist in sorted(merged, key=lambda gist: (gist.action, gist.is_idle)):
        lines += words.paragraph(gist, merged[gist])
    if rules.deadly:
        lines.append(f"Stepping on these ends the episode: {words.sorts(rules.deadly)}.")
    if rules.restless:
        lines.append(f"These change by themselves: {words.sorts(rules.restless)}.")
    if rules.score.tested:
        lines.append(summary(rules))
    return "\n".join(lines)


def summary(rules: Rules) -> str:
    score = rules.score
    return (
        f"The rules predict {score.accuracy:.1%} of {score.tested:,} held-out transitions, "
        f"and allow for {score.coverage:.1%}."
    )


class _Gist(NamedTuple):
    """What the rules of one paragraph share."""

    action: int
    is_idle: bool
    conditions: tuple[Condition, ...]
    outcomes: tuple[Outcome, ...]
    kind: int  # of the thing in front if its state changes, since each kind has its own names for states


def _gist(rule: Rule, front: int) -> _Gist:
    outcomes = tuple(chance.outcome for chance in rule.chances)
    is_idle = outcomes == (NOTHING,)
    edits = (edit for outcome in outcomes for edit in outcome.edits)
    kind = front & KIND if any(edit.place == FRONT and edit.change.mask == STATUS for edit in edits) else 0
    return _Gist(rule.action, is_idle, () if is_idle else rule.conditions, outcomes, kind)


@dataclass(frozen=True)
class _Words:
    vocabulary: Vocabulary

    def sorts(self, sorts: Iterable[int]) -> str:
        return ", ".join(self.vocabulary.name(sort, colored=False) for sort in sorted(sorts))

    def paragraph(self, gist: _Gist, rules: list[Rule]) -> Iterator[str]:
        seen, score = sum(rule.times for rule in rules), Score.total(rule.score for rule in rules)
        checked = f"{score.accuracy:.1%} right of {score.tested:,}" if score.tested else "none"
        situation = "in all other cases seen" if gist.is_idle else self._situation(rules, gist.conditions)
        yield f"{self.vocabulary.actions[gist.action]}, {situation}  [seen {seen:,}; {checked} held out]"
        for rank, outcome in enumerate(gist.outcomes):
            share = sum(rule.chances[rank].times for rule in rules) / seen
            odds = f"{share:.0%}: " if len(gist.outcomes) > 1 else ""
            yield f"    {odds}{self._outcome(outcome, gist.kind)}"

    def _situation(self, rules: list[Rule], conditions: Sequence[Condition]) -> str:
        facing = f"facing {self.sorts(rule.front for rule in rules if rule.front is not None)}"
        return f"{facing}, if {' and '.join(map(self._condition, conditions))}" if conditions else facing

    def _outcome(self, outcome: Outcome, kind_in_front: int) -> str:
        parts = [self._edit(edit, kind_in_front * (edit.place == FRONT)) for edit in outcome.edits]
        if outcome.ahead or outcome.right:
            parts.append(f"the agent moves {_offset(outcome.ahead, outcome.right)}")
        if outcome.turn:
            parts.append(f"the agent {_TURNS[outcome.turn]}")
        return "; ".join(parts) or "nothing happens"

    def _condition(self, condition: Condition) -> str:
        place, pattern, holds = condition
        if place == HEADING:
            return f"the agent {'faces' if holds else 'does not face'} {_COMPASS[pattern.value]}"
        if place == ANYWHERE:
            return f"there is {'some' if holds else 'no'} {self._pattern(pattern)}"
        if pattern.value == EMPTY:
            return f"{_place(place)} is {'' if holds else 'not '}empty"
        return f"{_place(place)} holds {'some' if holds else 'no'} {self._pattern(pattern)}"

    def _edit(self, edit: Edit, kind: int) -> str:
        if edit.place == AGENT:
            return f"the agent is taken to the other {self._pattern(edit.where)}"
        subject = f"every {self._pattern(edit.where)}" if edit.place == ANYWHERE else _place(edit.place)
        if edit.source != NOWHERE:
            state = f", in state {edit.change.value}" if edit.change.mask else ""
            return f"{subject} gets what was in {_place(edit.source)}{state}"
        if edit.change.mask == SORT and edit.change.paired_with == NOWHERE:
            return f"{subject} gets a new {self._pattern(edit.change)}, of the colour that was there"
        if edit.change.mask & KIND and edit.change.value == EMPTY:
            return f"{subject} is emptied"
        if edit.change.mask & KIND:
            return f"{subject} gets a new {self._pattern(edit.change)}"
        return f"{subject} becomes {self._pattern(edit.change, kind or edit.where.value & KIND)}"

    def _pattern(self, pattern: Pattern, kind: int = 0) -> str:
        mask, value, paired_with, pairing = pattern
        names, cell = self.vocabulary, value | kind
        unnamed = "" if mask & KIND else f"state-{cells.status(cell)}"
        parts = (
            (names.state_name(cell) or unnamed) if mask & STATUS else "",
            names.color_name(cells.color(cell)) if mask & COLOR else "",
            names.kind_name(cell) if mask & KIND else "",
        )
        text = " ".join(filter(None, parts))
        if paired_with == NOWHERE:
            return text
        if pairing == SAME:
            return f"{text} of the colour in {_place(paired_with)}".strip()
        pairs = (
            f"{names.color_name(own)} for {names.color_name(other)}"
            for other, own in enumerate(pairing)
            if own != UNPAIRED
        )
        return f"{text} whose colour goes with that in {_place(paired_with)} ({', '.join(pairs)})"


def _place(place: int) -> str:
    return _PLACES.get(place) or f"the tile {_offset(*OFFSETS[place])}"


def _offset(ahead: int, right: int) -> str:
    along = f"{abs(ahead)} {'ahead' if ahead > 0 else 'back'}"
    across = f"{abs(right)} {'right' if right > 0 else 'left'}"
    return " and ".join([along] * bool(ahead) + [across] * bool(right))

"""Rules in words, for a person."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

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
        outcomes = tuple(chance.outcome for chance in rule.chances)
        if rule.front is not None:
            is_idle = outcomes == (NOTHING,)
            kind = (
                rule.front & KIND if any(map(_names_a_state, (e for o in outcomes for e in o.edits))) else 0
            )
            merged[rule.action, is_idle, () if is_idle else rule.conditions, outcomes, kind].append(rule)
    lines = []
    for (action, is_idle, conditions, outcomes, kind), own in sorted(
        merged.items(), key=lambda item: item[0][:2]
    ):
        seen, score = sum(rule.times for rule in own), Score.total(rule.score for rule in own)
        checked = (
            f"{score.accuracy:.1%} right of {score.tested:,} held out" if score.tested else "none held out"
        )
        situation = "in all other cases seen" if is_idle else words.situation(own, conditions)
        lines.append(f"{rules.vocabulary.actions[action]}, {situation}  [seen {seen:,}; {checked}]")
        for rank, outcome in enumerate(outcomes):
            share = sum(rule.chances[rank].times for rule in own) / seen
            lines.append(f"    {f'{share:.0%}: ' if len(outcomes) > 1 else ''}{words.outcome(outcome, kind)}")
    for sorts, remark in (
        (rules.deadly, "Stepping on these ends the episode"),
        (rules.restless, "These change by themselves"),
    ):
        lines += [f"{remark}: {words.sorts(sorts)}."] * bool(sorts)
    return "\n".join([*lines, *[summary(rules)] * bool(rules.score.tested)])


def summary(rules: Rules) -> str:
    score = rules.score
    return (
        f"The rules predict {score.accuracy:.1%} of {score.tested:,} held-out transitions, "
        f"and allow for {score.coverage:.1%}."
    )


@dataclass(frozen=True)
class _Words:
    vocabulary: Vocabulary

    def sorts(self, sorts: Iterable[int]) -> str:
        return ", ".join(self.vocabulary.name(sort, colored=False) for sort in sorted(sorts))

    def situation(self, rules: list[Rule], conditions: Sequence[Condition]) -> str:
        facing = f"facing {self.sorts(rule.front for rule in rules if rule.front is not None)}"
        return f"{facing}, if {' and '.join(map(self._condition, conditions))}" if conditions else facing

    def outcome(self, outcome: Outcome, kind_in_front: int) -> str:
        parts = [self._edit(edit, kind_in_front * (edit.place == FRONT)) for edit in outcome.edits]
        parts += [f"the agent moves {_offset(outcome.ahead, outcome.right)}"] * bool(
            outcome.ahead or outcome.right
        )
        parts += [f"the agent {_TURNS[outcome.turn]}"] * bool(outcome.turn)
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
            return (
                f"{subject} gets what was in {_place(edit.source)}"
                + f", in state {edit.change.value}" * bool(edit.change.mask)
            )
        if edit.change.mask == SORT and edit.change.paired_with == NOWHERE:
            return f"{subject} gets a new {self._pattern(edit.change)}, of the colour that was there"
        if edit.change.mask & KIND:
            return f"{subject} " + (
                "is emptied" if edit.change.value == EMPTY else f"gets a new {self._pattern(edit.change)}"
            )
        return f"{subject} becomes {self._pattern(edit.change, kind or edit.where.value & KIND)}"

    def _pattern(self, pattern: Pattern, kind: int = 0) -> str:
        mask, value, paired_with, pairing = pattern
        names, cell = self.vocabulary, value | kind
        state = (
            (names.state_name(cell) or ("" if mask & KIND else f"state-{cells.status(cell)}"))
            if mask & STATUS
            else ""
        )
        parts = (
            state,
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


def _names_a_state(edit: Edit) -> bool:
    return edit.place == FRONT and edit.change.mask == STATUS


def _place(place: int) -> str:
    return _PLACES.get(place) or f"the tile {_offset(*OFFSETS[place])}"


def _offset(ahead: int, right: int) -> str:
    along, across = (
        f"{abs(ahead)} {'ahead' if ahead > 0 else 'back'}",
        f"{abs(right)} {'right' if right > 0 else 'left'}",
    )
    return " and ".join([along] * bool(ahead) + [across] * bool(right))

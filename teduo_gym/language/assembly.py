"""From tagged words to a goal, and to notes on how it was read."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, product

from teduo_gym.core.errors import GoalError
from teduo_gym.core.state import State
from teduo_gym.language.deeds import MOVES, clause_for
from teduo_gym.language.goals import Clause, Goal
from teduo_gym.language.meanings import Meanings
from teduo_gym.language.naming import TIE, Namer, Reading
from teduo_gym.language.tags import ATTACHED, NOUNS, TRAITS, Order, Role, Word
from teduo_gym.language.things import Thing
from teduo_gym.language.words import quoted, spoken

SURE = 0.6  # the least probability of any tag, below which a goal is refused
EXAMPLE = "Give an instruction such as 'pick up the red ball'."
FAULTS = {
    Role.NEGATION: "{} forbids something. Say only what is to be done.",
    Role.CONDITION: "{} sets a condition or a choice. Say the one thing that is to be done.",
    Role.COUNT: "{} asks for a number of things or times. Name each thing, joined by 'and' or 'then'.",
    Role.DEED: "{} is nothing that a goal can ask for. Say what to do with a thing, or which tile to go to.",
    Role.CHOICE: "the grid cannot tell which thing {} means. Give its colour, its state or its place.",
}


def assemble(words: Sequence[Word], meanings: Meanings, state: State | None) -> tuple[Goal, list[str]]:
    for role, fault in FAULTS.items():
        if at_fault := _runs(words, role):
            raise GoalError(fault.format(at_fault[0]))
    targets = [word for word in words if word.role == Role.TARGET]
    if not targets:
        raise GoalError(f"it asks for nothing to be done with a thing. {EXAMPLE}")
    namer, notes, earlier = Namer(words, meanings, state), list[str](), None
    stages: list[list[Clause]] = []
    current = 0
    for target in targets:
        if not stages or target.order != Order.AND:
            current = {Order.THEN: len(stages), Order.BEFORE: current}.get(target.order, 0)
            stages.insert(current, [])
        for clause, remarks in _clauses(target, targets, namer, meanings, earlier):
            if clause not in stages[current]:
                stages[current].append(clause)
            notes, earlier = [*notes, *remarks], clause.target
    _check_sure(words, meanings)
    notes += [f"{run} is passed over: the agent finds its own way." for run in _runs(words, Role.HINT)]
    return Goal(tuple(map(tuple, stages))), notes


def _runs(words: Sequence[Word], role: Role) -> list[str]:
    """Each run of words with this role, quoted."""
    runs = groupby(words, lambda word: word.role)
    return [quoted(word.text for word in run) for found, run in runs if found == role]


def _check_sure(words: Sequence[Word], meanings: Meanings) -> None:
    colors = set(map(spoken, meanings.vocabulary.colors))
    described = {word.parent for word in words if word.role in TRAITS}

    def is_dropped(word: Word, following: Word) -> bool:
        """A colour may be passed over in a hint, or where another corrects it."""
        is_its_own = following.role in NOUNS and following not in described
        return word.text in colors and (word.role == Role.NONE or (word.role == Role.HINT and is_its_own))

    doubtful = [
        word.text
        for word, following in pairwise([*words, Word("")])
        if word.sureness < SURE
        or (word.role in ATTACHED - {Role.VERB} and not word.parent)
        or is_dropped(word, following)
    ]
    if doubtful:
        listed = ", ".join(map(repr, dict.fromkeys(doubtful)))
        raise GoalError(f"the reader is not sure what to make of {listed}. Say it in plainer words.")


def _clauses(
    target: Word, targets: list[Word], namer: Namer, meanings: Meanings, earlier: Thing | None
) -> Iterator[tuple[Clause, tuple[str, ...]]]:
    # In "put the ball and the key by the box", the first target holds the verb and the last the anchor.
    position = targets.index(target)
    before = [other for other in targets[position::-1] if other.act == target.act]
    after = [other for other in targets[position:] if other.act == target.act]
    verb = next(filter(None, (namer.below(each, Role.VERB) for each in before)), [])
    sharing = after if target.act in MOVES else [target]
    anchors = next(filter(None, (namer.below(each, Role.ANCHOR) for each in sharing)), [])
    if len(anchors) > 1:
        raise GoalError(f"it names two places for {namer.phrase(target)!r}. Name one.")
    said = " ".join(word.text for word in verb)

    for trait in (None, *namer.below(target, Role.AND_TRAIT)):
        things = namer.readings(target, earlier, trait)
        places: Sequence[Reading | None] = [None]
        # "Next to it" is an earlier clause's thing, and "next to the blue one" is of this kind.
        for anchor in anchors:
            places = namer.readings(anchor, things[0].thing if namer.below(anchor, *Role) else earlier)
        yield _likeliest(target, said, list(product(things, places)), meanings)


def _likeliest(
    target: Word, verb: str, options: list[tuple[Reading, Reading | None]], meanings: Meanings
) -> tuple[Clause, tuple[str, ...]]:
    """Among the readings that can happen in this world."""
    found, errors = [], []
    for thing, place in options:
        try:
            clause = clause_for(target.act, verb, thing.thing, place and place.thing, meanings)
        except GoalError as error:
            errors.append(error)
        else:
            parts = [thing, place] if place else [thing]
            found.append((sum(part.score for part in parts), clause, sum((part.notes for part in parts), ())))
    if not found:
        raise errors[0]
    (score, clause, notes), *others = sorted(found, key=lambda each: -each[0])
    if rival := next((other for near, other, _ in others if score - near < TIE and other != clause), None):
        raise GoalError(f"it may mean that {clause}, or that {rival}. Use the world's own names.")
    if clause.state and verb != spoken(clause.state):
        notes += (f"{verb!r} is read as making it {clause.state}.",)
    return clause, notes

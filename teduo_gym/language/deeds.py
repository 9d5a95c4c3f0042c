"""From what is asked for a thing to the event that fulfils it in this world, or to the reason why none can."""

from dataclasses import replace

from teduo_gym.core.errors import GoalError
from teduo_gym.core.vocabulary import Vocabulary
from teduo_gym.language.goals import Clause
from teduo_gym.language.linker import CHANGED, GONE, HELD, Use
from teduo_gym.language.meanings import Meanings
from teduo_gym.language.naming import TIE
from teduo_gym.language.tags import Act
from teduo_gym.language.things import FREE, OPENING, Pick, Thing
from teduo_gym.language.words import spoken
from teduo_gym.world.abilities import SEEN, STOCK, Ability
from teduo_gym.world.events import Event

CLOSE = 0.85  # the chance from which a link is no loose one
SIDES = {act: act.name[4:].lower().replace("beyond", "far") for act in Act if act.name.startswith("PUT_")}
MOVES = {Act.BESIDE, Act.ONTO, Act.BRING, *SIDES}
DOINGS = {
    Event.FACING: "go to",
    Event.STANDING_ON: "stand on",
    Event.IN_ROOM_OF: "enter the room of",
    Event.PICKED_UP: "pick up",
    Event.DROPPED: "drop",
    Event.GONE: "do away with",
    Event.BECAME: "change",
    Event.MOVED_BESIDE: "move",
    Event.MOVED_ONTO: "move",
    Event.CARRIED_ONTO: "carry",
}


class UnsettledError(GoalError):
    """The names do not tell what a verb means, though the world's rules may, once they are learned."""


def clause_for(act: Act, verb: str, target: Thing, anchor: Thing | None, meanings: Meanings) -> Clause:
    if act in MOVES and not anchor:
        raise GoalError(f"it does not say where {target} is to go. Add, for one, 'next to the box'.")
    if act not in MOVES and anchor:
        raise GoalError(f"it is not clear what {anchor} has to do with it. Say one thing at a time.")
    first, *others = (_clause(act, verb, each, anchor, meanings) for each in (target, *target.or_else))
    for other in others:
        if (other.event, other.state) != (first.event, first.state):
            raise GoalError(
                f"that is done in one way for {other.target}, and in another for the rest. Name one."
            )
    return replace(first, vocabulary=meanings.vocabulary)


def checked(clause: Clause, meanings: Meanings) -> Clause:
    """The clause, unless it cannot happen in this world."""
    thing, is_ground = clause.target, clause.target.tile or clause.target.kind == OPENING
    if clause.event not in (Event.FACING, Event.STANDING_ON, Event.IN_ROOM_OF) and is_ground:
        raise GoalError(f"the agent cannot {DOINGS[clause.event]} {thing}, which is a place. Name a thing.")
    if not meanings.allows(thing.kind, clause.event):
        can = dict.fromkeys(words for event, words in DOINGS.items() if meanings.allows(thing.kind, event))
        raise GoalError(
            f"the agent cannot {DOINGS[clause.event]} {Thing(thing.kind)}. It can only {', '.join(can)} one."
        )
    if thing.kind and clause.state and clause.state not in (reachable := meanings.reachable(thing.kind)):
        only = f", only {' or '.join(reachable)}" if reachable else ""
        raise GoalError(f"the agent cannot make {Thing(thing.kind)} {clause.state}{only}.")
    if clause.event == Event.MOVED_ONTO and clause.anchor and _is_taken(thing, clause.anchor, meanings):
        raise GoalError(
            f"nothing can be put in or on {Thing(clause.anchor.kind)}. Say 'next to'"
            + (", or 'carry it to'." if is_walked_on(clause.anchor, meanings) else ".")
        )
    return clause


def is_walked_on(thing: Thing, meanings: Meanings) -> bool:
    """Whether one goes to it by standing on it. What opens is gone to by facing it, though it is walked through."""
    if thing.tile or not meanings.expects(thing.kind, Event.STANDING_ON):
        return bool(thing.tile)
    return not any(meanings.links(state, ["open"], Use.ADJECTIVE) for state in meanings.states_of(thing.kind))


def _is_taken(moved: Thing, anchor: Thing, meanings: Meanings) -> bool:
    """MiniGrid drops its own things on free tiles only. What other things can be put into, only a search tells."""
    if anchor.kind not in STOCK or moved.kind not in (None, *STOCK):
        return False
    is_stock_world = meanings.abilities == STOCK and not any(map(meanings.is_learned, STOCK))
    return is_stock_world or not is_walked_on(anchor, meanings)


def _clause(act: Act, verb: str, thing: Thing, anchor: Thing | None, meanings: Meanings) -> Clause:
    if act in (Act.CHANGE, Act.UNDO):
        return _change(verb, thing, meanings) if act == Act.CHANGE else _undo(verb, thing, meanings)
    # A coin that vanishes is "picked up" too.
    is_collected = act == Act.TAKE and not meanings.allows(thing.kind, Event.PICKED_UP)
    if is_collected and (found := _results(verb or DOINGS[Event.PICKED_UP], thing, meanings)):
        return checked(max(found, key=found.__getitem__), meanings)
    if act in SIDES:
        anchor = Thing(FREE, picks=(Pick(f"{SIDES[act]} side", anchor),))
    return checked(Clause(_event(act, thing, anchor, meanings), thing, anchor), meanings)


def _event(act: Act, thing: Thing, anchor: Thing | None, meanings: Meanings) -> Event:
    if act == Act.GO and is_walked_on(thing, meanings):
        return Event.STANDING_ON
    if act == Act.BRING and anchor and is_walked_on(anchor, meanings):
        is_carried = meanings.allows(thing.kind, Event.CARRIED_ONTO) and not anchor.tile
        return Event.CARRIED_ONTO if is_carried else Event.MOVED_ONTO
    if act == Act.BRING and anchor and not {thing.kind, anchor.kind} & {None, *STOCK}:
        is_handed_in = all(meanings.expects(thing.kind, event) for event in (Event.GONE, Event.DROPPED))
        return Event.MOVED_ONTO if is_handed_in else Event.MOVED_BESIDE  # a letter vanishes into the mailbox
    return _EVENTS.get(act, Event.MOVED_ONTO)


_EVENTS = {
    Act.GO: Event.FACING,
    Act.FACE: Event.FACING,
    Act.STEP: Event.STANDING_ON,
    Act.ENTER: Event.IN_ROOM_OF,
    Act.TAKE: Event.PICKED_UP,
    Act.DROP: Event.DROPPED,
    Act.BESIDE: Event.MOVED_BESIDE,
    Act.BRING: Event.MOVED_BESIDE,
}


def _change(verb: str, thing: Thing, meanings: Meanings) -> Clause:
    if not verb:
        raise GoalError(f"it does not say what to do with {thing}.")
    # In "open the red one", any kind that has states may be meant.
    kinds = [thing.kind] if thing.kind or thing.tile else list(meanings.vocabulary.states)
    found = {c: p for kind in kinds for c, p in _results(verb, replace(thing, kind=kind), meanings).items()}
    if not found:
        return _only_change(verb, thing, meanings)
    best, *others = sorted(found, key=lambda clause: -found[clause])
    if others and best.state and others[0].state and found[best] - found[others[0]] < TIE:
        raise GoalError(f"{verb!r} may mean that {best} or that {others[0]}. Use the world's own names.")
    return checked(best, meanings)


def _results(verb: str, thing: Thing, meanings: Meanings) -> dict[Clause, float]:
    """What the verb may bring about for the thing. A named state comes before all else."""
    kind = thing.kind
    if not kind:
        return {}
    if states := meanings.links(verb, meanings.states_of(kind), Use.VERB):
        reachable = meanings.reachable(kind)
        named = {
            Clause(Event.BECAME, thing, state=name): p + TIE * (name in reachable)
            for name, p in states.items()
        }
        if not (meanings.expects(kind, Event.GONE) and states.keys().isdisjoint(reachable)):
            return named
    ends = meanings.links(verb, [GONE, CHANGED, HELD], Use.VERB)
    found, is_carried = {}, meanings.expects(kind, Event.PICKED_UP)
    if CHANGED in ends and meanings.allows(kind, Event.BECAME):
        found[Clause(Event.BECAME, thing)] = ends[CHANGED]
    if HELD in ends and meanings.allows(kind, Event.PICKED_UP):
        found[Clause(Event.PICKED_UP, thing)] = ends[HELD] + is_carried
    if GONE in ends and meanings.allows(kind, Event.GONE) and (ends[GONE] >= CLOSE or not is_carried):
        found[Clause(Event.GONE, thing)] = ends[GONE]  # a loose verb, as in "clean the box", must not open it
    if not found and meanings.expects(kind, Event.GONE):  # a box vanishes when it is opened or toggled
        opening = meanings.links(verb, ["open", CHANGED], Use.VERB, CLOSE)
        return {Clause(Event.GONE, thing): chance for chance in opening.values()}
    return found


def _only_change(verb: str, thing: Thing, meanings: Meanings) -> Clause:
    """A verb that no name settles asks for the one thing that this world adds to what can happen to the kind."""
    kind, names = thing.kind or "", meanings.states_of(thing.kind)
    if not (ability := meanings.abilities.get(kind)):
        is_custom = kind and (kind not in STOCK or names != Vocabulary().states.get(kind, ()))
        raise (UnsettledError if is_custom else GoalError)(_why_not(verb, thing, meanings))
    added = ability.events & ~STOCK.get(kind, Ability(SEEN)).events & (Event.BECAME | Event.GONE)
    context = tuple(map(spoken, (kind, *names)))
    is_carried = ability.events & Event.PICKED_UP
    if added == Event.GONE and not is_carried and meanings.may_bring(verb, GONE, context):
        return Clause(Event.GONE, thing)
    if added == Event.BECAME and len(ability.states) == 1:
        if not (reachable := meanings.reachable(kind)):
            return Clause(Event.BECAME, thing)
        is_contrary = meanings.links(verb, [GONE, HELD], Use.VERB, CLOSE)
        if not is_contrary and meanings.may_bring(verb, spoken(reachable[0]), context):
            return Clause(Event.BECAME, thing, state=reachable[0])
    raise GoalError(_why_not(verb, thing, meanings))


def _undo(verb: str, thing: Thing, meanings: Meanings) -> Clause:
    left = _change(verb, thing, replace(meanings, abilities={}))
    others = [name for name in meanings.reachable(left.target.kind or "") if name != left.state]
    if not left.state or len(others) != 1:
        raise GoalError(f"it says what {thing} should not be. Say what it should be.")
    return checked(replace(left, state=others[0]), meanings)


def _why_not(verb: str, thing: Thing, meanings: Meanings) -> str:
    kind, cannot = thing.kind, f"the agent cannot {verb!r} {Thing(thing.kind, tile=thing.tile)}"
    if not kind:
        return f"{cannot}. Name its kind."
    if not meanings.states_of(kind) and (
        meanings.expects(kind, Event.BECAME) or kind not in {**STOCK, **meanings.abilities}
    ):
        return (
            f"nothing tells what {verb!r} does to {Thing(kind)}, whose states have no names. Give the env "
            f"state_names, such as {{{kind!r}: ('off', 'on')}}, or say 'toggle'."
        )
    can = [
        words for event, words in DOINGS.items() if event != Event.BECAME and meanings.expects(kind, event)
    ]
    can += [f"make {name}" for name in meanings.reachable(kind)]
    remedy = " If it is one of these, use that word in the goal, or the goal's in the env's state_names."
    listed = ", ".join(dict.fromkeys(can)) or "go to"
    return f"{cannot}. What it can do with one: {listed}.{remedy if kind not in STOCK else ''}"

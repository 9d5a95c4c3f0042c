"""Goals of a form that the composer has not practised: the goal reader's reading, as an expression."""

from functools import lru_cache, reduce
from operator import and_, or_

from teduo_gym.agents.nmvn.algebra import MAXIMUM, Expression, task
from teduo_gym.core.errors import GoalError
from teduo_gym.language.reader import GoalReader
from teduo_gym.language.things import Thing
from teduo_gym.world.events import Event


@lru_cache(maxsize=4096)
def read_with_reader(goal: str) -> Expression:
    """
    >>> print(read_with_reader("grab the crimson ball"))
    red and ball
    """
    read = GoalReader.shipped().read(goal)
    if [clause.event for clause in read.clauses] != [Event.PICKED_UP] or read.clauses[0].target.is_placed:
        raise GoalError(f"It is met when {read}, but NMVN only picks up one object, by its colour and type.")
    return _expression(read.clauses[0].target)


def _expression(thing: Thing) -> Expression:
    names = [name for name in (thing.state, thing.color, thing.kind) if name] or [MAXIMUM]
    either = reduce(or_, map(_expression, thing.or_else), reduce(and_, map(task, names)))
    return reduce(and_, (~_expression(other) for other in thing.but_not), either)

"""What can happen to each kind of thing, and so what a goal can ask for."""

from collections.abc import Mapping
from typing import NamedTuple

from teduo_gym.world.events import Event


class Ability(NamedTuple):
    events: Event  # those that it can be the target of
    states: frozenset[int] = frozenset()  # those that the agent can bring it into


class Assumed(Ability):
    """What MiniGrid lets happen to one of its own kinds, where a world's data say nothing."""


Abilities = Mapping[str, Ability]
"""By the kind's name. Nothing is known of a kind that is missing, so nothing is ruled out for it."""

SEEN = Event.FACING | Event.IN_ROOM_OF
PUSHED = Event.MOVED_BESIDE | Event.MOVED_ONTO
CARRIED = Event.HOLDING | Event.PICKED_UP | Event.DROPPED | Event.CARRIED_ONTO | PUSHED

STOCK: Abilities = {
    "wall": Assumed(SEEN),
    "floor": Assumed(SEEN | Event.STANDING_ON),
    "goal": Assumed(SEEN | Event.STANDING_ON),
    "lava": Assumed(SEEN | Event.STANDING_ON),
    "door": Assumed(SEEN | Event.STANDING_ON | Event.BECAME, frozenset({0, 1})),
    "key": Assumed(SEEN | CARRIED),
    "ball": Assumed(SEEN | CARRIED),
    "box": Assumed(SEEN | CARRIED | Event.GONE),
}
"""MiniGrid's own kinds, for a reader that has been given no learned rules."""

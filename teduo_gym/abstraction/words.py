"""The words for events and offsets in a compact description."""

from teduo_gym.world.events import Event

VERBS = {
    Event.FACING: "face",
    Event.STANDING_ON: "reach",
    Event.HOLDING: "take",
    Event.PICKED_UP: "take",
    Event.BECAME: "open",
    Event.GONE: "remove",
    Event.DROPPED: "drop",
    Event.MOVED_BESIDE: "put",
    Event.MOVED_ONTO: "place",
    Event.CARRIED_ONTO: "carry",
    Event.IN_ROOM_OF: "enter",
}
NUMBERS = dict(enumerate(("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"), 1))
_ROUNDED = {**NUMBERS, 12: "twelve", 15: "fifteen", 20: "twenty", 30: "thirty"}
_SAID = {n: _ROUNDED[min(_ROUNDED, key=lambda size: abs(size - n))] for n in range(1, 31)}
POSITION_WORDS = (*_ROUNDED.values(), "ahead", "behind", "left", "right", "here")


def position(ahead: int, right: int, sideways_first: bool = False) -> list[str]:
    """
    >>> position(3, -13)
    ['ahead', 'three', 'left', 'twelve']
    """
    along = ["ahead" if ahead > 0 else "behind", _SAID[min(abs(ahead), 30)]] if ahead else []
    across = ["right" if right > 0 else "left", _SAID[min(abs(right), 30)]] if right else []
    return (across + along if sideways_first else along + across) or ["here"]

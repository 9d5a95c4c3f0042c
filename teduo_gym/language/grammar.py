"""The only words that the reader knows without asking: the env's vocabulary, and English grammar words."""

import re
import unicodedata

from minigrid.core.constants import COLOR_TO_IDX, OBJECT_TO_IDX

from teduo_gym.core.errors import GoalError
from teduo_gym.language.things import OPENING


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


OBJECT = "object"
FLOORS = _words("goal floor lava")  # the kinds that one stands on
VERBS = _words("go pick put open")
COLOR_MARKS = _words("color colour colored coloured")

POSSESSIVES = _words("your my our its their")
QUANTIFIERS = _words(
    "all every each both several many two three four five six seven eight nine ten other another"
)
ORDINALS = _words("first second third fourth fifth last")
ARTICLES = _words("a an the")
DETERMINERS = ARTICLES | POSSESSIVES | QUANTIFIERS | _words("this that these those any some whichever")
PRONOUNS = _words("it them")
PERSONS = _words("i me you we us they yourself")
AUXILIARIES = _words("am is are was be been has have do can could will would shall should must may might let")
SUBORDINATORS = _words("so until till where when if while because as such")
RELATIVES = _words("that which whose")
BESIDE = _words("next by near nearby beside besides alongside")
PREPOSITIONS = BESIDE | _words(
    "to at in on of for from with along against around about over"
    " under onto into inside within upon toward towards through via across past off out up down behind"
    " between above below like"
)
NOT_BESIDE = _words("in into inside within on onto upon under above below from off through behind")
"""Prepositions that put one thing somewhere other than next to another."""
SIDES = _words("left right top")
ADVERBS = _words("front there here now just also again together away back very")
COURTESIES = _words("please kindly thanks")
NEGATIONS = _words("not no never neither nor none nothing without except unless instead cannot dont")
LINKS = _words("and then after before but , .")
PLACE_MARKS = {"<left>": "left", "<right>": "right", "<front>": "front", "<behind>": "behind"}

GRAMMAR = frozenset().union(
    DETERMINERS,
    PRONOUNS,
    PERSONS,
    AUXILIARIES,
    SUBORDINATORS,
    RELATIVES,
    PREPOSITIONS,
    ADVERBS,
    LINKS,
    PLACE_MARKS,
)

EXAMPLE = "Give an instruction such as 'pick up the red ball'."

_CONTRACTIONS = {"n't": " not", "'d": " would", "'ll": " will", "'re": " are", "'m": " am", "'ve": " have"}
_SIDE = r"(left|right)(?:[ -]hand)?(?: side)?\b(?: of you\b)?(?! of| side| ?-?hand)"
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        # Spelling
        (r"\b(that|it|there|which|what|here)'s\b|\b(that)s\b", r"\1\2 is"),
        (r"\blet'?s\b", "let us"),
        (r"\bthank you\b", "thanks"),
        (r"(?<=[a-z])[-_](?=(?:up|to|by|of)\b)|(?:(?<=\bto)|(?<=\bby)|(?<=\bup))[-_]|(?<=[a-z])_", " "),
        # Coordinates
        (r"\b(?:x|column)\W{0,3}(\d+)\W*(?:and )?(?:y|row)\W{0,3}(\d+)", r"\1,\2"),
        (r"\b(?:y|row)\W{0,3}(\d+)\W*(?:and )?(?:x|column)\W{0,3}(\d+)", r"\2,\1"),
        (r"(?:[(\[] ?)*(?<![\d.-])(\d+) ?, ?(\d+)(?!\d|\.\d| ?, ?\d)(?: ?[)\]])*", r" (\1,\2) "),
        # BabyAI's places
        (rf"\b(?:on|to|at) (?:your |the )?{_SIDE}", r"<\1>"),
        (r"\b(left|right) of you\b", r"<\1>"),
        (r"\b(?:in ?front|ahead) of you\b|(?<!go )\b(?:in front|ahead)\b(?! of)", "<front>"),
        (r"\bbehind(?: you\b|(?= ?(?:$|[,.]|and\b|then\b)))", "<behind>"),
        # Links between clauses
        (r"\bafter (?:that|this|which)(?= ?,| (?:go|pick|put|open)\b| \w+ (?:the|an?|to|up)\b)", " then "),
        (r"\b(?:afterwards?|finally|next(?= ?,))", " then "),
        (r"\b(?:but first|once)(?= \w)(?<!at once)", " after "),
        (r"&", " and "),
        (r"[;!?]", " . "),
        (r":| [-\u2013\u2014]+ ", " , "),
    ]
]
_TOKEN = re.compile(r"\(\d+,\d+\)|<(?:left|right|front|behind)>|[^\W_]+(?:['-][^\W_]+)*|[,.]")


def colors() -> list[str]:
    """Read live, like the kinds, because custom envs add their own."""
    return list(COLOR_TO_IDX)


def kinds() -> list[str]:
    """Every kind that a goal can name."""
    return [kind for kind in OBJECT_TO_IDX if kind not in ("unseen", "empty", "agent")] + [OPENING, OBJECT]


def tile_of(token: str) -> tuple[int, int] | None:
    """
    >>> tile_of("(3,4)"), tile_of("tile")
    ((3, 4), None)
    """
    if not token.startswith("("):
        return None
    x, y = token[1:-1].split(",")
    return int(x), int(y)


def is_open_class(token: object) -> bool:
    """Whether the token is a word that can carry meaning of its own, such as a noun or a verb."""
    return isinstance(token, str) and token not in GRAMMAR and not token.startswith("(")


def is_color_mark(token: object) -> bool:
    """Whether the token may announce a colour: the word "colour", or a participle such as "painted"."""
    participle = isinstance(token, str) and token.endswith("ed") and "-" not in token
    return token in COLOR_MARKS or (participle and token not in COLOR_TO_IDX)


def tokenize(text: str) -> list[str]:
    """Lower-case words, commas and full stops. Coordinates and places become one token each.

    >>> tokenize("  Please pick-up the BALL to your left, then go to [3, 4]!")
    ['pick', 'up', 'the', 'ball', '<left>', ',', 'then', 'go', 'to', '(3,4)', '.']
    """
    text = " ".join(unicodedata.normalize("NFKC", text).lower().replace("\u2019", "'").split())
    for short, long in _CONTRACTIONS.items():
        text = text.replace(short, long)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    tokens = [token for token in _TOKEN.findall(text) if token not in COURTESIES]
    for token in tokens:
        if token in NEGATIONS or token.startswith("non-"):
            raise GoalError(f"A goal cannot hold a negation ({token!r}). Say what the agent should do.")
        if token in ("or", "either"):
            raise GoalError(f"A goal cannot offer a choice ({token!r}). Name one of the alternatives.")
        if token.isdigit() and token != "1":
            raise GoalError(
                f"Cannot read the number {token!r}. Name one object at a time, "
                "or a tile by two whole numbers from zero up, as in 'go to the tile (3,4)'."
            )
    return tokens

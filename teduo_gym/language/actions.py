"""What a clause asks for, by asking the language model about its frame.

A frame is the clause with its things masked: "lift the thing up". One answer serves every colour
and kind, and the model is not distracted by them.
"""

import numpy as np

from teduo_gym.models.answers import Answers, Scores, normalized
from teduo_gym.world.events import Event

THING, FIRST, SECOND = "the thing", "the vase", "the drum"

COMMANDS = {"go to": Event.FACING, "pick up": Event.PICKED_UP, "open": Event.BECAME}
"""BabyAI's own verbs, which serve as the names of the facts."""
RIVALS = ("close", "break", "drop", "throw", "avoid", "hit", "eat", "clean", "talk about", "change")
"""Other things that one may ask for. Without them, every verb would be read as one of ours."""

MEANING_PROMPT = (
    f"A robot knows these commands: {', '.join([*COMMANDS, *RIVALS])}.\n"
    '"give the thing a good scrub" means: clean\n'
    '"would you mind shattering the thing" means: break\n'
    '"toddle across to the thing" means: go to\n'
    '"the thing has to be devoured" means: eat\n'
    '"winch the thing up into your arms" means: pick up\n'
    '"steer clear of the thing" means: avoid\n'
    '"unzip the thing" means: open\n'
    '"{}" means:'
)
WORDING_PROMPT = (
    "Simple commands, and other ways to say them.\n"
    "clean the thing = give the thing a good scrub\n"
    "break the thing = would you mind shattering the thing\n"
    "eat the thing = the thing has to be devoured\n"
    "{} ="
)
WEIGHTS = (1, 2)  # of those two prompts

PUT = "put {0} next to {1}"
OPEN_WITH = ("open {1} with {0}", "open {0} with {1}")
PAIR_RIVALS = (
    "put {0} in {1}",
    "put {0} on {1}",
    "separate {0} from {1}",
    "exchange {0} for {1}",
    "pick up {0} that is next to {1}",
    "go to {0} that is next to {1}",
    "open {0} that is next to {1}",
)
BOTH = tuple(f"{verb} {{0}} and {{1}}" for verb in COMMANDS)

REMARK_PROMPTS = (
    "Activities: bake a cake; whistle; water the plants; recite a rhyme; jump; feed the fish; knit a scarf;",
    "Polite or filler phrases in an instruction: good morning; be a sport; be quick; wait a moment;"
    " here is your next job; have a think; lean over;",
)


class Actions:
    """Scores for what a frame may mean, as log-probabilities."""

    def __init__(self, answers: Answers) -> None:
        self._answers = answers
        self._seen: dict[str, dict[str, float]] = {}

    def of_one(self, frame: str) -> dict[str, float]:
        """A score for each of `COMMANDS` and `RIVALS`."""
        if frame not in self._seen:
            verbs = [*COMMANDS, *RIVALS]
            named = self._answers.next_word(MEANING_PROMPT.format(frame), [verb.split()[0] for verb in verbs])
            # Asked the other way round, the model must account for every word of the frame.
            worded = self._wordings([f"{verb} {THING}" for verb in verbs], frame)
            scores = normalized(np.average([named, worded], axis=0, weights=WEIGHTS))
            self._seen[frame] = dict(zip(verbs, scores.tolist(), strict=True))
        return self._seen[frame]

    def of_two(self, frame: str, joined: bool) -> dict[str, float]:
        """A score for `PUT`, `OPEN_WITH` and `PAIR_RIVALS`, and for `BOTH` if "and" joins the things."""
        if frame not in self._seen:
            meanings = [PUT, *OPEN_WITH, *PAIR_RIVALS, *(BOTH if joined else ())]
            scores = self._wordings([meaning.format(FIRST, SECOND) for meaning in meanings], frame)
            self._seen[frame] = dict(zip(meanings, normalized(scores).tolist(), strict=True))
        return self._seen[frame]

    def chore_odds(self, remark: str) -> float:
        """The log-odds that a remark with no thing in it asks for something all the same."""
        chore, chatter = self._answers.leading_to(REMARK_PROMPTS, f"{remark};")
        return float(chore - chatter)

    def _wordings(self, commands: list[str], frame: str) -> Scores:
        return self._answers.leading_to([WORDING_PROMPT.format(each) for each in commands], f"{frame}\n")

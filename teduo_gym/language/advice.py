"""A language model's word on the links that the trained linker doubts."""

import json
import math

from teduo_gym.language.linker import Use
from teduo_gym.language.meanings import LINKED, Chances
from teduo_gym.models.answers import Answers, normalized

DOUBT = 0.03  # below this chance, the linker knows better than to ask
AGREED = 0.9  # the share of its vote that the model must give to yes
ADVISED = 0.7  # the chance of a link that it agrees to: that of a loose word

QUESTIONS = {
    Use.NOUN: "Is {phrase} another word for {name}?",
    Use.ADJECTIVE: "Is a thing that is {phrase} also {name}?",
    Use.VERB: "If you {phrase} a thing, is it then {name}?",
}
PROMPT = """\
Is "goblet" another word for "glass"? yes
Is "saddle" another word for "horse"? no
If you "sand" a thing, is it then "rough"? no
Is a thing that is "sepia" also "brown"? yes
Is a thing that is "salmon" also "black"? no
If you "scour" a thing, is it then "clean"? yes
{}"""


def agreement(answers: Answers, phrase: str, name: str, use: Use) -> float:
    question = QUESTIONS[use].format(phrase=json.dumps(phrase), name=json.dumps(name))
    return math.exp(normalized(answers.next_word(PROMPT.format(question), ["yes", "no"]))[0])


def advised(chances: Chances, answers: Answers) -> Chances:
    def better(phrase: str, names: tuple[str, ...], use: Use) -> list[float]:
        return [
            ADVISED if DOUBT <= own < LINKED and agreement(answers, phrase, name, use) >= AGREED else own
            for name, own in zip(names, chances(phrase, names, use), strict=True)
        ]

    return better

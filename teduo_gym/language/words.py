"""What one word means, by asking the language model.

Small models read words well and sentences badly, so each question here is about a single word or
compound. Several cloze prompts are averaged, since each has its own blind spots. Their examples come
from other domains. Scores are in nats; the thresholds were tuned on benchmarks/validation_wordings.json.
"""

from collections.abc import Sequence

import numpy as np

from teduo_gym.language import grammar
from teduo_gym.models.answers import Answers, Scores, normalized

ROLES = ("color", "object", "area", "idea", "verb", "adverb", "adjective", "direction", "superlative")
ROLE_PROMPT = """Each word and its type.
taupe: color
kettle: object
slowly: adverb
kitchen: area
scrub: verb
tallest: superlative
heavy: adjective
western: direction
effort: idea
salmon: color
saddle: object
eats: verb
asleep: adjective
patch: area
washed: verb
bottom: direction
moment: idea
soon: adverb
labyrinth: area
pillow: object
{}:"""

RIVAL_COLORS = ("pink", "orange", "brown", "black", "white")
COLOR_PROMPTS = (
    "Shades of color:\nsnow white\ncoffee brown\nflamingo pink\njet black\npumpkin orange\n{}",
    "Color names, each with its family (red, orange, yellow, green, blue, purple, pink, brown, grey, black"
    " or white).\nsnow - white\nfrog - green\nflamingo - pink\nelephant - grey\nladybug - red\n"
    "coffee - brown\njeans - blue\nyolk - yellow\npumpkin - orange\ncoal - black\n{} -",
    "The walls were painted a {} shade of",
    "Dictionary of colors.\n{} (adjective): having a",
    "Q: What color is {}?\nA: It is",
    "The color of {} is a rich",
)
COLORLESS = ("vase", "drum", "wagon", "ribbon", "blanket", "crayon")
HABIT = 0.75  # how much of the model's liking for some colours, whatever the word, is taken off
COLOR_LISTS = ("It comes in these colors: white, brown,", "Here are some words: wagon, heavy,")

KIND_PROMPTS = (
    "Each thing and the simple word for it:\nyacht: boat\nstallion: horse\ngoblet: glass\ntimepiece: clock\n"
    "peach: fruit\nparka: coat\n{}:",
    "A {} is a kind of",
    'Another word for "{}" is',
)
SYNONYMS_PROMPT = "Synonyms of {}:"
KIND_WEIGHTS = (2, 1, 1, 1)
UNRELATED = ("cloud", "violin", "giraffe", "kettle", "ribbon", "engine")


class Words:
    """Questions about single words. The env's own words are never asked about."""

    def __init__(self, answers: Answers) -> None:
        self._answers = answers

    def roles(self, word: str) -> dict[str, float]:
        """Log-probability of each of `ROLES`."""
        return _named(ROLES, normalized(self._answers.next_word(ROLE_PROMPT.format(word), ROLES)))

    def role(self, word: str) -> str:
        if word in grammar.VERBS:
            return "verb"
        if word in grammar.colors():
            return "color"
        if word in grammar.kinds():
            return "object"
        return best(self.roles(word))

    def colorfulness(self, word: str) -> float:
        """How readily the word names a colour: above 0 for a paint's name, near -25 for an ordinary word."""
        if word in grammar.colors() or word in RIVAL_COLORS:
            return np.inf
        if word in grammar.COLOR_MARKS or word in grammar.VERBS or word in grammar.kinds():
            return -np.inf
        marked = self._answers.ask([f"It was a {word}"], ["-colored", " color", " colored", " hue"])[0]
        among_colors, among_words = self._answers.leading_to(COLOR_LISTS, f"{word},")
        score = self.roles(word)["color"] + np.logaddexp.reduce(marked) + among_colors - among_words
        if -20 < score < -5:
            # A word such as "glossy" keeps company with colours, but points to no one of them.
            score += np.clip(12 * (max(self.colors(word).values()) - 0.5), -10, 6)
        return float(score)

    def collocation(self, first: str, second: str) -> float:
        """How often the second word follows the first, as it does in a compound noun."""
        return float(self._answers.next_word(f"It was a {first}", [second])[0])

    def colors(self, word: str) -> dict[str, float]:
        """For each of the env's colours, how much better it fits this word than it fits colourless ones."""
        if word in grammar.colors():
            return {word: 0.0}
        habit = np.mean([self._color_scores(other) for other in COLORLESS], axis=0)
        return _named(grammar.colors(), (self._color_scores(word) - HABIT * habit)[: len(grammar.colors())])

    def foreignness(self, word: str) -> float:
        """By how much the word is nearer to a basic colour that the env lacks than to any that it has."""
        if word in grammar.colors() or word in RIVAL_COLORS:
            return -np.inf if word in grammar.colors() else np.inf
        ours, rivals = np.split(self._color_scores(word), [len(grammar.colors())])
        return float(rivals.max(initial=-np.inf) - ours.max())

    def kinds(self, noun: str) -> dict[str, float]:
        """For each kind, how much better it fits this noun than it fits unrelated ones."""
        names = [kind for kind in grammar.kinds() if kind != grammar.OPENING]
        unrelated = np.mean([self._kind_scores(other, names) for other in UNRELATED], axis=0)
        return _named(names, self._kind_scores(noun, names) - unrelated)

    def _color_scores(self, word: str) -> Scores:
        """The env's colours first, then their rivals."""
        names, rows = list(dict.fromkeys([*grammar.colors(), *RIVAL_COLORS])), []
        for prompt in COLOR_PROMPTS:
            *scores, gray = self._answers.next_word(prompt.format(word), [*names, "gray"])
            # The model splits its vote for grey between the two spellings.
            rows.append(normalized(np.where(np.equal(names, "grey"), np.logaddexp(scores, gray), scores)))
        return np.mean(rows, axis=0)

    def _kind_scores(self, noun: str, names: list[str]) -> Scores:
        rows = [self._answers.next_word(prompt.format(noun), names) for prompt in KIND_PROMPTS]
        *listed, anywhere = self._answers.leading_to(
            [SYNONYMS_PROMPT.format(n) for n in [*names, "word"]], f"{noun},"
        )
        return np.average([*rows, np.subtract(listed, anywhere)], axis=0, weights=KIND_WEIGHTS)


def best(scores: dict[str, float]) -> str:
    return max(scores, key=scores.__getitem__)


def _named(names: Sequence[str], scores: Scores) -> dict[str, float]:
    return dict(zip(names, scores.tolist(), strict=True))

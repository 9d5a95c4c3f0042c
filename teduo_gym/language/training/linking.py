"""Train the linker on the corpus's lexicon.

The judge must learn how far to trust the classifier on words that it never saw. So it is trained beside a draft
of the classifier from which some words, and some whole senses, were held back.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from teduo_gym.core.vocabulary import Vocabulary
from teduo_gym.language import linker, weights
from teduo_gym.language.encoder import Encoder
from teduo_gym.language.linker import HEADS, Guess, Use
from teduo_gym.language.training.lexicon import OTHER, SHADINGS, Sense, inflected, mistyped, plural, senses
from teduo_gym.language.words import Names, stem
from teduo_gym.models.devices import best_dtype

LOOSE = 0.7  # the chance that the judge is taught to give a loose word
HELD_SENSES, HELD_WORDS = 0.25, 0.2
HIDDEN, JUDGE_HIDDEN = 384, 48
JUDGE_EPOCHS, BATCH = 30, 256

Entries = dict[str, dict[str, float]]
"""For each phrase, how closely it stands for each of its senses."""

_STOCK = {name for names in Names.of(Vocabulary()) for name in names}
_ALWAYS_KNOWN = _STOCK | {OTHER, linker.OBJECT, linker.ORDINARY, linker.GONE, linker.CHANGED, linker.HELD}


def table(use: Use) -> dict[str, Sense]:
    """The senses of a use, with "other" last."""
    return senses("things") if use is Use.NOUN else senses("colors") | senses("states")


def entries(rng: random.Random) -> dict[str, Entries]:
    """What each head of the classifier is to learn."""
    found: dict[str, Entries] = {}
    for use in Use:
        said: Entries = defaultdict(dict)
        for key, sense in table(use).items():
            verbs = sense.verbs if use is Use.VERB else []
            names = [] if key == OTHER else sense.names
            for closeness, phrases in ((LOOSE, sense.loose), (1.0, [*names, *sense.words, *verbs])):
                for phrase in phrases:
                    said[phrase][key] = closeness
        # As a name, "cyan" has its own sense alone, though people may say it for blue.
        named = {
            phrase: {k: v for k, v in keys.items() if v == max(keys.values())}
            for phrase, keys in said.items()
        }
        for phrase in named:
            if own := {key: 1.0 for key in said[phrase] if phrase in table(use)[key].names}:
                named[phrase] = {phrase: 1.0} if phrase in own else own
        found |= {use.name: dict(_variants(use, said, rng)) | said, use.value: named}
    return found


def _variants(use: Use, said: Entries, rng: random.Random) -> Iterator[tuple[str, dict[str, float]]]:
    """Inflections, shades and slips, and compounds whose first word must not be dropped."""
    for name in sorted(_STOCK & said.keys()):
        slips = {mistyped(name, rng) for _ in range(30)}
        yield from ((slip, said[name]) for slip in sorted(slips) if set(slip) <= set(name) and len(slip) > 2)
    colors, odd = senses("colors"), senses("states")[OTHER].words
    if use is Use.NOUN:
        yield from ((plural(phrase), keys) for phrase, keys in said.items() if " " not in phrase)
        selecting = odd + [word for sense in colors.values() for word in sense.names * 3 + sense.words]
        nouns = [
            word for key in ("ball", "box", "key", "door") for word in [key] * 9 + table(use)[key].words[:9]
        ]
        yield from ((f"{rng.choice(selecting)} {rng.choice(nouns)}", {OTHER: 1.0}) for _ in range(500))
    elif use is Use.VERB:
        for sense in table(use).values():
            for verb in sense.verbs + sense.loose:
                yield from ((inflected(verb, form), said[verb]) for form in ("ing", "done"))
    else:
        for sense in colors.values():
            for name in sense.names:
                yield from ((f"{word} {name}", said[name]) for word in [*SHADINGS, *sense.words])
                yield from ((f"{word} {name}", {OTHER: 1.0}) for word in rng.sample(odd, 4))
            for word in sense.words:
                yield f"{rng.choice(SHADINGS)} {word}", said[word]


def train_linker(encoder: Encoder, path: Path, epochs: int, seed: int) -> None:
    rng = random.Random(seed)
    torch.manual_seed(seed)
    lessons = entries(rng)
    phrases = sorted({phrase for head in lessons.values() for phrase in head})
    inputs = linker.describe(encoder, phrases)

    keys = sorted({key for use in Use for key in table(use)} - _ALWAYS_KNOWN)
    held_senses = set(rng.sample(keys, round(HELD_SENSES * len(keys))))
    words = sorted({stem(phrase) for phrase in phrases if phrase not in _ALWAYS_KNOWN})
    held_words = set(rng.sample(words, round(HELD_WORDS * len(words))))
    fewer = {
        head: {
            phrase: kept
            for phrase, found in each.items()
            if (kept := {key: value for key, value in found.items() if key not in held_senses})
            and (phrase in _ALWAYS_KNOWN or stem(phrase) not in held_words)
        }
        for head, each in lessons.items()
    }
    draft = _train_classifier(phrases, inputs, fewer, epochs)
    guesses = dict(zip(phrases, linker.guess(draft, fewer, encoder, phrases, inputs), strict=True))
    judge = _train_judge(guesses, lessons, rng)
    notes = {"seed": seed, "taught": {head: sorted(each) for head, each in lessons.items()}}
    weights.save(path, _train_classifier(phrases, inputs, lessons, epochs) | judge, notes)


def _train_classifier(
    phrases: list[str], inputs: np.ndarray, lessons: Mapping[str, Entries], epochs: int
) -> dict[str, np.ndarray]:
    wanted = {}
    for use in Use:
        column = {key: i for i, key in enumerate(table(use))}
        for head in (use.name, use.value):
            closeness = np.zeros((len(phrases), len(column)), np.float32)
            for row, phrase in zip(closeness, phrases, strict=True):
                for key, value in lessons[head].get(phrase, {}).items():
                    row[column[key]] = value**3
            wanted[head] = functional.normalize(torch.from_numpy(closeness), p=1)
    x = torch.from_numpy(inputs)
    w = _network("classifier", x.shape[1], HIDDEN, {head: wanted[head].shape[1] for head in HEADS})

    def loss(rows: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=best_dtype("cpu") == torch.bfloat16):
            logits = linker.forward(w, "classifier", x[rows] * (1 + 0.4 * torch.randn(x.shape[1])), HEADS)
        return torch.stack(
            [functional.cross_entropy(logits[h].float(), wanted[h][rows]) for h in HEADS]
        ).sum()

    return _fit(w, loss, len(phrases), epochs)


def _train_judge(
    guesses: Mapping[str, Guess], lessons: Mapping[str, Entries], rng: random.Random
) -> dict[str, np.ndarray]:
    facts, chances = [], []
    for use in Use:
        names = [name for key, sense in table(use).items() if key != OTHER for name in sense.names]
        vectors = np.stack([guesses[name].vector for name in names])
        named = np.stack([guesses[name].senses[use.value][:-1] for name in names])
        for phrase, keys in lessons[use.name].items():
            said = guesses[phrase]
            right = [name for key in keys if key != OTHER for name in table(use)[key].names]
            alike = np.argsort(vectors @ said.vector)[-8:].tolist()
            confused = np.argsort(named @ said.senses[use.name][:-1])[-3:].tolist()
            rivals = [
                names[i] for i in (*rng.sample(alike, 2), rng.choice(confused), rng.randrange(len(names)))
            ]
            for name in dict.fromkeys(right + rivals):
                if stem(name) != stem(phrase):
                    facts.append(linker.evidence(said, guesses[name], use))
                    chances.append(max(keys.get(key, 0.0) for key in lessons[use.value][name]))
    x, chance = torch.tensor(np.array(facts, np.float32)), torch.tensor(chances)
    wanted = torch.stack([1 - chance, chance], 1)
    w = _network("judge", x.shape[1], JUDGE_HIDDEN, {"link": 2})

    def loss(rows: Tensor) -> Tensor:
        return functional.cross_entropy(linker.forward(w, "judge", x[rows], ["link"])["link"], wanted[rows])

    return _fit(w, loss, len(x), JUDGE_EPOCHS)


def _network(name: str, inputs: int, hidden: int, heads: Mapping[str, int]) -> dict[str, Tensor]:
    w = {name: 0.1 * torch.randn(inputs, hidden), f"{name}.bias": torch.zeros(hidden)}
    for head, outputs in heads.items():
        w |= {head: torch.randn(outputs, hidden) * hidden**-0.5, f"{head}.bias": torch.zeros(outputs)}
    return {name: tensor.requires_grad_() for name, tensor in w.items()}


def _fit(
    w: dict[str, Tensor], loss: Callable[[Tensor], Tensor], count: int, epochs: int
) -> dict[str, np.ndarray]:
    steps = [rows for _ in range(epochs) for rows in torch.randperm(count).split(BATCH)]
    optimizer = torch.optim.AdamW(w.values(), 1e-2, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, len(steps))
    for rows in steps:
        optimizer.zero_grad()
        loss(rows).backward()
        optimizer.step()
        schedule.step()
    return {name: tensor.detach().numpy() for name, tensor in w.items()}

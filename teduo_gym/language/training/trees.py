"""From a goal with its meaning in brackets to tagged words, typed as carelessly as people type.

    [take [verb pick up] [target the [trait red] [noun ball]]] , then [then] [go ...]

A label is an `Act`, an `Order` or a `Role`, in lower case, or one of these:

    noun, ref    the words that name the thing in whose bracket they stand; `ref` is "it" or "one"
    carried      a clause whose act is that of the bracket inside it
    v            a verb that is inflected, but not tagged
    ing, done    inflect the verbs inside
    remark       nothing inside is asked for
    last         no target may follow, since the words before would then be a mere route
    clean        the text gets no slips
"""

from __future__ import annotations

import random
import re
from dataclasses import dataclass, field
from itertools import pairwise

from teduo_gym.language.tags import FAULTS, NOUNS, TRAITS, Act, Order, Role, Word
from teduo_gym.language.training.lexicon import inflected, mistyped
from teduo_gym.language.words import split

FILLERS = ("um", "uh", "like", "just", "please", "now", "really", "the", "to", "uhh", "kindly", ",")


@dataclass
class _Node:
    label: str
    outer: _Node | None
    words: list[Word] = field(default_factory=list)  # all that stand inside it
    inner: list[_Node] = field(default_factory=list)

    def within(self, *labels: str) -> _Node | None:
        """The nearest bracket with such a label, from this one outwards."""
        return self if self.label in labels else self.outer and self.outer.within(*labels)

    def below(self, *labels: str) -> list[_Node]:
        return [
            found
            for node in self.inner
            for found in ([node] if node.label in labels else node.below(*labels))
        ]

    @property
    def head(self) -> Word:
        """The word that stands for a thing's bracket, or for a clause's first target."""
        if self.label in _THINGS:
            return next(node for node in self.inner if node.label in ("noun", "ref")).words[-1]
        return self.below("target")[0].head


_ROLES = {role.name.lower(): role for role in Role}
_ACTS = {act.name.lower(): act for act in Act}
_ORDERS = {order.name.lower(): order for order in Order}
_THINGS = [role.name.lower() for role in NOUNS]
_WHOLE = ["hint", "remark", *(role.name.lower() for role in FAULTS)]  # these overrule the brackets inside


def tagged(bracketed: str, rng: random.Random) -> list[Word] | None:
    """None if the text, as written, does not mean what its brackets say."""
    root = _parse(bracketed)
    _tag(root)
    order, closed = Order.AND, False
    for node in root.below(*_ORDERS, "target", "last", "hint", "remark"):
        if node.label == "target":
            if closed:
                return None
            node.head.order, order = order, Order.AND
        order, closed = _ORDERS.get(node.label, order), closed or node.label == "last"
    return root.words if root.below("clean") else _careless(root.words, rng)


def _parse(bracketed: str) -> _Node:
    node = root = _Node("", None)
    for label, closing, text in re.findall(r"\[(\w+)|(\])|([^][]+)", bracketed):
        if label:
            node.inner.append(node := _Node(label, node))
        elif closing and node.outer:
            node.outer.words += node.words
            node = node.outer
        else:
            node.words += map(Word, split(text))
    return root


def _tag(node: _Node) -> None:
    for inner in node.inner:
        _tag(inner)
    label, words = node.label, node.words
    if label in ("ing", "done"):
        for verb in node.below("v", "verb"):
            position = words.index(verb.words[0])
            if not position or words[position - 1].text != "to":
                verb.words[0].text = inflected(verb.words[0].text, label)
    elif label in _WHOLE:
        for word in words:
            word.role, word.parent = _ROLES.get(label, Role.NONE), None
    elif label in _ACTS.keys() - {"go"}:  # that is the default, and a "face" inside it stands
        for target in (node.within("carried") or node).below("target"):
            target.head.act = _ACTS[label]
    elif label in _ROLES and not node.within(*_WHOLE):
        _attach(node, _ROLES[label])


def _attach(node: _Node, role: Role) -> None:
    assert node.outer
    clause = node.within("carried") or node.within(*_ACTS)
    owner = node.outer.within(*_THINGS) or clause
    assert owner and clause
    if role not in NOUNS | TRAITS:
        for word in node.words:
            word.role, word.parent = role, owner.head
        return
    phrase = node if role in TRAITS else next(each for each in node.inner if each.label in ("noun", "ref"))
    *parts, head = phrase.words
    for word in parts:
        word.role, word.parent = Role.PART, head
    head.role, head.refers = role, phrase.label == "ref"
    if role != Role.TARGET:
        head.parent = clause.below("target")[-1].head if role == Role.ANCHOR else owner.head


def _careless(words: list[Word], rng: random.Random) -> list[Word]:
    def without(texts: tuple[str, ...], chance: float) -> list[Word]:
        spare = (Role.NONE, Role.HINT)
        return [
            w for w in words if not (w.text in texts and w.role in spare and rng.random() < chance)
        ] or words

    for word, following in pairwise(words):
        if word.text in ("a", "an") and rng.random() < 0.9:
            word.text = "an" if following.text[0] in "aeiou" else "a"
    if rng.random() < 0.18:
        words = without(("the", "a", "an"), 0.85)
    if rng.random() < 0.2:
        words = without((",", ".", ";", ":", "?", "-"), 0.9)
    if rng.random() < 0.03:
        words = without(("to", "of", "is", "and", "you", "it"), 0.3)
    if rng.random() < 0.25:
        for i in reversed([i for i, word in enumerate(words[1:-1], 1) if word.text == "'"]):
            if words[i + 1].role == words[i - 1].role:
                words[i - 1].text += words[i + 1].text
                del words[i : i + 2]
    if rng.random() < 0.1 and (long := [w for w in words if len(w.text) > 2 and w.text.isalpha()]):
        word = rng.choice(long)
        word.text = mistyped(word.text, rng)
    if rng.random() < 0.04:
        words.insert(rng.randrange(len(words)), Word(rng.choice(FILLERS)))
    return words

"""The sets of defaults that `--preset` and `--quick` choose from."""

from typing import NamedTuple

from teduo_gym.agents.teduo.student.settings import DIRECT, PAPER, Finetuning


class Size(NamedTuple):
    transitions: int = 100_000
    examples_per_skill: int = 15_000
    most_examples: int = 60_000  # kinds of goal share most of what there is to learn
    rounds: int = Finetuning.rounds
    episodes: int = 100


class Preset(NamedTuple):
    finetuning: Finetuning
    envs: tuple[str, ...] = ("Teduo/Synth-v0",)
    size: Size = Size()


QUICK = Size(transitions=12_000, examples_per_skill=6_000, most_examples=10_000, rounds=8, episodes=10)
PRESETS = {
    "cpu": Preset(Finetuning()),
    "paper": Preset(PAPER),
    "direct": Preset(
        DIRECT,
        ("Teduo/GoToLocal-v0", "BabyAI-PickupDist-v0"),  # a maze has too many things to list
        Size(examples_per_skill=70_000, most_examples=140_000),  # it must learn the words too
    ),
}

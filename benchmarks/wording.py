"""What the abstraction is worth to the IL-bot on Synth, and what a rewording costs it, apart.

python benchmarks/wording.py

`teduo compare` gives the same table at full size. This needs no fine-tuned run.
"""

import time
from dataclasses import dataclass

import tyro

import teduo_gym
from teduo_gym.agents.teduo.labels import label
from teduo_gym.baselines.il_bot import ILBot
from teduo_gym.baselines.lessons import Material
from teduo_gym.datasets import collect
from teduo_gym.envs.synth import synth_goals
from teduo_gym.evaluation.report import score_tables
from teduo_gym.world.steps import Steps


@dataclass
class Options:
    transitions: int = 30_000
    seconds: float = 60
    """CPU time that each of the two networks trains for."""
    episodes: int = 100


def main(options):
    data = collect("Teduo/Synth-v0", options.transitions, mix={"bot": 0.9, "explore": 0.1})
    reader = teduo_gym.load("planner").reader
    goals = [(task.text, reader.read(task.text)) for task in synth_goals()["train"]]
    material, reports = Material(data, label(Steps.of(data), goals), reader), {}
    for name, abstracted in (("il-bot", False), ("il-bot-abstract", True)):
        learner = ILBot(material, abstracted=abstracted)
        learner.step(0.0)  # compiles
        start = time.process_time()
        while (spent := time.process_time() - start) < options.seconds:
            learner.step(spent / options.seconds)
        print(f"{name}: {learner.updates} updates", flush=True)
        reports[name] = teduo_gym.evaluate(
            learner.policy, episodes=options.episodes, layouts="test", goals=["test-plain", "test"]
        )
    print(score_tables(reports))


if __name__ == "__main__":
    main(tyro.cli(Options))

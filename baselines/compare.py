"""Train the learned baselines on one level, and score them on the same episodes.

Copy this to try settings or a method of your own. `teduo compare` does the same for a whole run.
"""

from dataclasses import dataclass

import tyro

import teduo_gym
from teduo_gym.agents.teduo.labels import label
from teduo_gym.baselines.cql import CQL
from teduo_gym.baselines.gcbc import GCBC
from teduo_gym.baselines.gcrl import GCRL
from teduo_gym.baselines.il_bot import ILBot
from teduo_gym.baselines.lessons import Material
from teduo_gym.baselines.ppo import PPO
from teduo_gym.datasets import collect
from teduo_gym.envs.registry import find_spec, training_goals
from teduo_gym.evaluation.report import score_tables
from teduo_gym.world.steps import Steps


@dataclass
class Options:
    env: str = "BabyAI-GoToLocal-v0"
    """A BabyAI level."""
    transitions: int = 20_000
    updates: int = 1000
    """Gradient steps for each offline learner. PPO gets about as many, 12 for each rollout."""
    episodes: int = 200
    max_steps: int = 32


def main(options: Options) -> None:
    # Step 1: unlabeled transitions, labelled for the level's goals as the shipped reader reads them.
    data = collect(options.env, options.transitions, mix={"bot": 0.9, "explore": 0.1})
    reader = teduo_gym.load("planner").reader
    goals = [(text, reader.read(text)) for text in training_goals(find_spec(options.env))]
    material = Material(data, label(Steps.of(data), goals), reader)

    policies = {
        "gcbc": GCBC(material).fit(options.updates),
        "gcbc-abstract": GCBC(material, abstracted=True).fit(options.updates),
        "gcrl": GCRL(data, material.labels, reader),
        "cql": CQL(material).fit(options.updates),
        "il-bot": ILBot(material).fit(options.updates),
        "il-bot-abstract": ILBot(material, abstracted=True).fit(options.updates),
        "ppo": PPO(options.env, reader, rules=material.rules).fit(1 + options.updates // PPO.updates_a_step),
        "random": "random",
        "bot": "bot",
    }
    settings = {"episodes": options.episodes, "max_steps": options.max_steps, "layouts": ["train", "test"]}
    reports = {name: teduo_gym.evaluate(policy, options.env, **settings) for name, policy in policies.items()}
    print(score_tables(reports))


if __name__ == "__main__":
    main(tyro.cli(Options))

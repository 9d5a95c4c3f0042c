"""Learn from a Minari dataset, then hand the labelled episodes to Minari and d3rlpy.

python agents/own_data.py FOLDER [EPISODES]     (needs the minari and baselines extras)
"""

import os
import sys
from pathlib import Path

import gymnasium as gym
import minari
from minigrid.utils.baby_ai_bot import BabyAIBot
from minigrid.wrappers import FullyObsWrapper, ImgObsWrapper

import teduo_gym
from teduo_gym.datasets import to_d3rlpy, to_minari
from teduo_gym.runs.hindsight import labelled_episodes
from teduo_gym.runs.options import RunOptions
from teduo_gym.runs.pipeline import run

folder, episodes = Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1000
os.environ["MINARI_DATASETS_PATH"] = str(folder / "minari")

# A stand-in for your data: stock wrappers, and a new layout in every episode.
env = minari.DataCollector(ImgObsWrapper(FullyObsWrapper(gym.make("BabyAI-Synth-v0"))))
for seed in range(episodes):
    env.reset(seed=seed)
    bot, over = BabyAIBot(env.unwrapped), False
    while not over:
        _, _, terminated, truncated, _ = env.step(bot.replan())
        over = terminated or truncated
env.create_dataset("synth-v0", eval_env="BabyAI-Synth-v0", algorithm_name="bot")

# The same as: teduo solve --dataset synth-v0 --out FOLDER/run. `teduo run` would go on to fine-tune.
done = run(RunOptions(out=folder / "run", dataset="synth-v0"), until="solve")
print(teduo_gym.evaluate(done.planner, "BabyAI-Synth-v0", episodes=20))

labelled = labelled_episodes(done.root, count=50)
to_minari(labelled, folder / "labelled")
print(len(to_d3rlpy(labelled).episodes), "episodes for d3rlpy")

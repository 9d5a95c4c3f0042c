"""Play a few episodes of a stock BabyAI level with the shipped agent."""

import gymnasium as gym

import teduo_gym
from teduo_gym.wrappers import FullObservation

policy = teduo_gym.load()
env = FullObservation(gym.make("BabyAI-Synth-v0", max_steps=500))

for seed in range(3):
    obs, info = env.reset(seed=seed)
    policy.reset(seed=seed)
    steps, over = 0, False
    while not over:
        obs, reward, terminated, truncated, info = env.step(policy.predict(obs, info["goal"]))
        steps, over = steps + 1, terminated or truncated
    print(f"{info['goal']}: {'success' if reward > 0 else 'failure'} in {steps} steps")

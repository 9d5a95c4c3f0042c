"""Play a few episodes of a stock BabyAI level with the shipped agent, from the level's own 7×7 view."""

import gymnasium as gym
import minigrid  # noqa: F401  (registers the levels)

import teduo_gym

policy = teduo_gym.load()
env = gym.make("BabyAI-Synth-v0")

for seed in range(3):
    obs, info = env.reset(seed=seed)
    policy.reset(seed=seed)
    steps, over = 0, False
    while not over:
        obs, reward, terminated, truncated, info = env.step(policy.predict(obs))
        steps, over = steps + 1, terminated or truncated
    print(f"{obs['mission']}: {'success' if reward > 0 else 'failure'} in {steps} steps")

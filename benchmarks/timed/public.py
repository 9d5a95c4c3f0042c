"""Print what `predict` or `collect` costs on Synth, in µs of one thread. It uses only names that every release has."""

import sys
import time

import gymnasium as gym

import teduo_gym
from teduo_gym.datasets import collect
from teduo_gym.wrappers import FullObservation

ACTIONS, TRANSITIONS = 2000, 10_000


def predicting(policy, env, count, seed):
    spent, over = 0.0, True
    for _ in range(count):
        if over:
            obs, _ = env.reset(seed=(seed := seed + 1))
            policy.reset(seed=0)
        start = time.process_time()
        action = policy.predict(obs)
        spent += time.process_time() - start
        obs, _, terminated, truncated, _ = env.step(action)
        over = terminated or truncated
    return spent / count


def collecting(count):
    start = time.process_time()
    collect("BabyAI-Synth-v0", count)
    return (time.process_time() - start) / count


if sys.argv[1] == "predict":
    agent = teduo_gym.load(), FullObservation(gym.make("BabyAI-Synth-v0"))
    predicting(*agent, ACTIONS // 10, seed=10_000)
    print(1e6 * predicting(*agent, ACTIONS, seed=0))
else:
    collecting(TRANSITIONS // 10)
    print(1e6 * collecting(TRANSITIONS))

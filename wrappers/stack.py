"""Each wrapper on one stock level, with random actions."""

import gymnasium as gym

from teduo_gym.wrappers import (
    AbstractObservation,
    FullObservation,
    HindsightReward,
    RecordTransitions,
    TextObservation,
)


def level():
    return FullObservation(gym.make("BabyAI-GoToLocal-v0"))


for style in ("listing", "compact"):
    text, info = TextObservation(level(), style).reset(seed=0)
    print(f"{info['goal']}, {style}:\n{text}\n")

# Record the raw states, take the reward from the language model's reading, and show the policy the abstraction.
recorder = RecordTransitions(level())
env = AbstractObservation(HindsightReward(recorder))
env.action_space.seed(0)
env.reset(seed=0)
successes = 0
for _ in range(1000):
    obs, reward, terminated, truncated, info = env.step(env.action_space.sample())
    successes += reward
    if terminated or truncated:
        env.reset()
print(f"{successes:.0f} successes; recorded {recorder.transitions}")

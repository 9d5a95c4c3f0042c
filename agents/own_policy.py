"""Score policies of your own on the episodes that every other policy gets."""

import teduo_gym
from teduo_gym.core import cells

LEFT, RIGHT, FORWARD, PICKUP, DROP, TOGGLE = range(6)


def spin(obs, goal):
    """The least that the harness needs: a function from an observation and a goal to an action."""
    return LEFT


class Wanderer(teduo_gym.Policy):
    """A subclass also gets batching, seeding, input checks and `as_sb3`."""

    def begin(self, goal, state):
        return {"fetching": goal.startswith("pick")}  # this episode's memory

    def act(self, episodes):
        return [self.choose(episode) for episode in episodes]

    def choose(self, episode):
        front = episode.state.front
        if episode.memory["fetching"] and cells.name(front) in episode.goal:
            return PICKUP
        if cells.name(front).startswith("closed"):
            return TOGGLE
        return episode.rng.choice([LEFT, RIGHT, FORWARD], p=[0.15, 0.15, 0.7])


for policy in (spin, Wanderer()):
    report = teduo_gym.evaluate(policy, "BabyAI-GoToLocal-v0", episodes=30, max_steps=100)
    print(report, end="\n\n")

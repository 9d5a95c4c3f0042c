"""Both shipped agents on every registered BabyAI level, as a Markdown table.

python benchmarks/levels.py [EPISODES] [PREFIX]
"""

import sys

import gymnasium as gym

import teduo_gym
from teduo_gym.evaluation.report import markdown

episodes = int(sys.argv[1]) if len(sys.argv) > 1 else 10
prefix = sys.argv[2] if len(sys.argv) > 2 else "BabyAI-"
policies = {name: teduo_gym.load(name) for name in ("teduo", "planner")}

rows = []
for level in sorted(name for name in gym.registry if name.startswith(prefix)):
    steps = 1500 if "Boss" in level or "Seq" in level else 500
    rows.append({"level": level})
    for name, policy in policies.items():
        score = teduo_gym.evaluate(policy, level, episodes=episodes, max_steps=steps).score()
        rows[-1] |= {name: f"{score.success.mean:.0%}", f"{name}'s length": f"{score.length.mean:.0f}"}
    print(*rows[-1].values(), file=sys.stderr)
print(markdown(rows))

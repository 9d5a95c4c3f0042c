"""Score an agent whose model runs on a server.

teduo export --out checkpoint
vllm serve checkpoint
python agents/served.py http://localhost:8000/v1 [RUN]
"""

import sys

import teduo_gym

url, run = sys.argv[1], sys.argv[2] if len(sys.argv) > 2 else "teduo"
policy = teduo_gym.load(run, served_by=url)  # this process loads no model
print(teduo_gym.evaluate(policy, "BabyAI-GoToObj-v0", episodes=4, max_steps=30))

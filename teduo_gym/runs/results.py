"""A run's last stage: score the agent beside the reference rows, and write what a person wants to see."""

from typing import Any

from teduo_gym.agents.teduo.labels import Labels
from teduo_gym.agents.teduo.planner import Planner
from teduo_gym.core import files
from teduo_gym.core.parallel import Workers
from teduo_gym.core.transitions import Transitions
from teduo_gym.envs.bot import checks_by_babyai
from teduo_gym.envs.registry import find_spec, make_env
from teduo_gym.evaluation.harness import evaluate
from teduo_gym.evaluation.label_quality import SAMPLE, as_percentages, label_quality
from teduo_gym.evaluation.replay import animate
from teduo_gym.evaluation.report import Report, markdown, score_tables
from teduo_gym.language.reader import GoalReader
from teduo_gym.runs.config import Config
from teduo_gym.runs.folder import RunFolder

LEGEND = """\
Brackets hold 95% intervals. A failure's length is the step limit, and an invalid action changes nothing.
`teduo` is the fine-tuned model. `planner` searches the learned dynamics. `bot` reads the simulator."""


def write_results(
    folder: RunFolder, config: Config, reader: GoalReader, workers: Workers, progress: bool
) -> None:
    from teduo_gym.agents.teduo.policy import TeduoPolicy

    env_id, own_data = config["collect"]["env"][0], not config["collect"]["dataset"]
    spec = find_spec(env_id)
    env = make_env(spec)
    agent, planner = TeduoPolicy.load(folder.agent), Planner.load(folder.planner)
    agent.reader = planner.reader = reader  # one copy of the model in memory, and each word is asked once
    policies: dict[str, Any] = {"teduo": agent, "planner": planner, "random": "random"}
    if isinstance(workers, str):  # a cluster's nodes load the agents for themselves
        policies |= {"teduo": str(folder.agent.resolve()), "planner": str(folder.planner.resolve())}
    if checks_by_babyai(env):
        policies["bot"] = "bot"

    reports = {}
    for name, policy in policies.items():
        path = folder.episodes / f"{name}.json"
        if not path.exists():
            evaluate(
                policy,
                env_id,
                episodes=config["evaluate"]["episodes"],
                layouts=["train", "test"] if own_data else "test",
                workers=workers if isinstance(policy, str) else 1,
                progress=progress and f"evaluate {name}",
            ).save(path)
        reports[name] = Report.load(path)

    labels = Labels.load(folder.labels)
    quality = label_quality(spec, Transitions.load(folder.data), labels)
    files.write_bytes(folder.table, _page(env_id, reports, quality).encode())
    hardest = [r for r in reports["teduo"].records if (r.layouts, r.goals) == reports["teduo"].cells[-1]]
    files.write_bytes(folder.gif, animate(env, hardest[:5]))
    scores = [{"policy": name, **row} for name, report in reports.items() for row in report.rows()]
    results = {"env": env_id, "scores": scores, "labels": quality, "unreached_goals": labels.unreached}
    files.write_json(folder.results, "results", results)


def _page(env_id: str, reports: dict[str, Report], quality: list[dict[str, Any]]) -> str:
    parts = [f"# Results on {env_id}", LEGEND, score_tables(reports)]
    if quality:
        parts += [
            f"Step 1's labels against BabyAI's verifier, on up to {SAMPLE:,} transitions:",
            markdown(as_percentages(quality)),
        ]
    return "\n\n".join(parts) + "\n"

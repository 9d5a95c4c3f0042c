"""A run's last stage: score the agent beside the reference rows, and write what a person wants to see."""

from functools import partial
from typing import Any

from teduo_gym.agents.loading import load_with
from teduo_gym.agents.teduo.fitness import unplanned_goals
from teduo_gym.core import files
from teduo_gym.core.views import VIEWS
from teduo_gym.envs.bot import checks_by_babyai
from teduo_gym.envs.registry import find_spec, make_env
from teduo_gym.evaluation.label_quality import SAMPLE, as_percentages, episode_label_quality, label_quality
from teduo_gym.evaluation.replay import animate
from teduo_gym.evaluation.report import Report, as_text, markdown, score_tables
from teduo_gym.runs.config import Config
from teduo_gym.runs.learning import Learning
from teduo_gym.runs.scoring import scored
from teduo_gym.runs.store import Settings
from teduo_gym.world.rule_text import summary

GOALS_SHOWN = 10
POLICIES = ("teduo", "planner", "random", "bot")
LEGEND = """\
Brackets hold 95% intervals. A refused episode is one whose goal the policy declined. The return is the env's own.
A failure's length is the step limit, and an invalid action changes nothing.
`teduo` is the fine-tuned model. `planner` searches the learned rules. `bot` reads the simulator."""


def write_results(learning: Learning, settings: Settings) -> None:
    folder, config, workers = learning.folder, learning.config, learning.workers
    env_id = config["collect"]["env"][0]
    agents = {"teduo": folder.agent, "planner": folder.planner}
    on_cluster = isinstance(workers, str) and not learning.parts  # its nodes load the agents for themselves

    def policy(name: str) -> Any:
        if name not in agents or on_cluster:
            return str(agents[name].resolve()) if name in agents else name
        agent: Any = load_with(agents[name], learning.parts)
        agent.reader = learning.reader  # one copy of the model in memory, and each goal is read once
        return agent

    reports = {
        name: scored(
            folder,
            folder.scoring(name, settings),
            partial(policy, name),
            env_id,
            view=learning.view,
            episodes=config["evaluate"]["episodes"],
            max_steps=config["evaluate"]["max_steps"],
            layouts=scored_layouts(config),
            workers=1 if name in agents and not on_cluster else workers,
            progress=learning.progress and f"evaluate {name}",
        )
        for name in POLICIES
        if name != "bot" or checks_by_babyai(make_env(find_spec(env_id)))
    }
    folder.make(folder.step("evaluate", settings), partial(_write, learning, env_id, reports))


def scored_layouts(config: Config) -> list[str]:
    """A dataset from elsewhere did not come from the env's training layouts."""
    return ["test"] if config["collect"]["dataset"] else ["train", "test"]


def _write(learning: Learning, env_id: str, reports: dict[str, Report]) -> None:
    folder, labels, spec = learning.folder, learning.labels, find_spec(env_id)
    is_babyai = checks_by_babyai(make_env(spec))
    quality = label_quality(spec, learning.data, labels) if is_babyai and learning.data.is_whole else []
    checked = f"BabyAI's verifier, on up to {SAMPLE:,} transitions"
    if not quality:
        quality = episode_label_quality(spec, reports.values(), learning.reader, labels)
        checked = "the env's own success, on a sample of the scored episodes of all policies"
    score, unplanned = learning.rules.score, unplanned_goals(learning.rules, learning.data, labels)
    parts = [f"# Results on {as_text(env_id)}", f"Every policy was shown {VIEWS[learning.view]}. {LEGEND}"]
    parts += [score_tables(reports), f"Step 1's labels against {checked}:", markdown(as_percentages(quality))]
    parts += [summary(learning.rules), _unplanned(unplanned, len(labels.goals))]
    files.write_bytes(folder.table, ("\n\n".join(parts) + "\n").encode())
    hardest = [r for r in reports["teduo"].records if (r.layouts, r.goals) == reports["teduo"].cells[-1]]
    files.write_bytes(folder.gif, animate(make_env(spec), hardest[:5]))
    scores = [{"policy": name, **row} for name, report in reports.items() for row in report.rows()]
    results: dict[str, Any] = {
        "env": env_id,
        "view": learning.view,
        "scores": scores,
        "labels": quality,
        "unreached_goals": labels.unreached,
    }
    results["unplanned_goals"] = unplanned
    shares = {"accuracy": score.accuracy, "coverage": score.coverage}
    results["rules"] = {
        "held_out": score.tested,
        **{name: shares[name] if score.tested else None for name in shares},
    }
    files.write_json(folder.results, "results", results)


def _unplanned(goals: list[str], total: int) -> str:
    head = f"{total - len(goals):,} of {total:,} training goals can be planned in the data's layouts."
    listed = [f"- {as_text(goal)}" for goal in goals[:GOALS_SHOWN]]
    listed += [f"- and {len(goals) - GOALS_SHOWN:,} more, in results.json"] * (len(goals) > GOALS_SHOWN)
    return "\n".join([f"{head} These cannot:", "", *listed]) if goals else head

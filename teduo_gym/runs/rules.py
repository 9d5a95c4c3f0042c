"""The rules of a run, however far it has got, or of an agent."""

from pathlib import Path

from teduo_gym.agents.loading import SHIPPED, find_agent
from teduo_gym.core.transitions import Transitions
from teduo_gym.runs.folder import RunFolder
from teduo_gym.world import rule_files
from teduo_gym.world.learning.held_out import learn_and_check
from teduo_gym.world.rules import Rules
from teduo_gym.world.steps import Steps


def rules_of(source: str) -> Rules:
    run = RunFolder(Path(source).expanduser())
    if source in SHIPPED or not run.data.exists():
        return rule_files.load_rules(find_agent(source))
    if (run.planner / rule_files.NAME).exists():
        return rule_files.load_rules(run.planner)
    return learn_and_check(Steps.of(Transitions.load(run.data)))

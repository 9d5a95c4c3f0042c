"""TEDUO's three steps on a run's folder. Every job that trains an agent does so through this file.

Each method reads what the earlier ones stored, and writes its stage's files. The store decides when.
"""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, reduce
from typing import Any

from gymnasium.envs.registration import EnvSpec
from tqdm.auto import tqdm

from teduo_gym.abstraction.own import OwnAbstraction
from teduo_gym.agents.teduo.fitness import check_rules, unplanned_goals
from teduo_gym.agents.teduo.grounded import grounded, save_grounds
from teduo_gym.agents.teduo.judge import AskingJudge
from teduo_gym.agents.teduo.labels import Labels, as_judge, label
from teduo_gym.agents.teduo.planner import Planner
from teduo_gym.agents.teduo.policy import TeduoPolicy
from teduo_gym.agents.teduo.solvers.practice import ModelTeacher
from teduo_gym.agents.teduo.solvers.starts import count_skills
from teduo_gym.agents.teduo.solvers.tabular import PATHS, Paths, TabularTeacher
from teduo_gym.agents.teduo.student.distributed import Team
from teduo_gym.agents.teduo.student.rounds import Rounds, Teacher
from teduo_gym.agents.teduo.student.settings import Finetuning
from teduo_gym.core import files, parallel
from teduo_gym.core.errors import GoalError
from teduo_gym.core.parts import Parts, check_given, is_own, method
from teduo_gym.core.transitions import Transitions
from teduo_gym.core.views import ViewName
from teduo_gym.core.vocabulary import Vocabulary
from teduo_gym.envs.registry import find_spec, make_env, training_goals
from teduo_gym.language.goals import Goal
from teduo_gym.language.own_reader import OwnReader, own_name
from teduo_gym.language.reader import GoalReader
from teduo_gym.models.model import saved_model
from teduo_gym.runs.config import Config, flat
from teduo_gym.runs.folder import RunFolder
from teduo_gym.runs.goal_files import read_goals
from teduo_gym.runs.own_solver import Problem, demonstrate
from teduo_gym.world.abilities import STOCK
from teduo_gym.world.learning.held_out import learn_and_check
from teduo_gym.world.rule_text import summary
from teduo_gym.world.rules import Rules
from teduo_gym.world.steps import Steps
from teduo_gym.world.traits import traits_of
from teduo_gym.wrappers.full import level_of

log = logging.getLogger(__name__)

READINGS_SHOWN = 12
USES = {
    "label": ("reader", "labeler"),
    "solve": ("reader", "solver"),
    "finetune": ("reader", "abstraction"),
    "evaluate": ("reader", "abstraction"),
}


@dataclass
class Learning:
    folder: RunFolder
    config: Config
    team: Team = field(default_factory=Team)
    workers: parallel.Workers = 1
    progress: bool = False
    readings: Mapping[str, Goal] | None = None  # goals that are already read, in place of the reader's
    parts: Parts = field(default_factory=dict)  # the user's own, as given in this call

    def check_parts(self, stages: Iterable[str]) -> None:
        """A part that these stages need, and is lacking or is no such part, must not wait for the long work."""
        roles, settings = [role for stage in stages for role in USES.get(stage, ())], flat(self.config)
        check_given({role: settings[role] for role in roles}, self.parts, self.folder.root)
        for role, name in (("labeler", "label"), ("solver", "solve")):
            if role in roles and role in self.parts:
                method(self.parts[role], role, name)
        if "abstraction" in roles and "abstraction" in self.parts:
            OwnAbstraction(self.parts["abstraction"])

    def own(self, role: str) -> Any:
        """The user's part, or None if the run has ours."""
        name = flat(self.config)[role]
        check_given({role: name}, self.parts, self.folder.root)
        return self.parts[role] if is_own(name) else None

    def prepare(self) -> None:
        """Called before any data are collected, so that an unreadable goal does not wait for the long work.

        What can happen in this world is not known yet, so a goal passes if it can be read in any.
        """
        if not self.readings:
            with self._reader.saving(self.folder.reader):
                read_goals(
                    self._reader.for_world(self._vocabulary, STOCK),
                    self._texts,
                    self._reader.for_world(self._vocabulary, {}),
                )

    def label(self) -> None:
        log.info(summary(self.rules))
        check_rules(self.rules)
        readings = [f"{text}  ->  {goal}" for text, goal in self.goals.items()]
        files.write_bytes(self.folder.readings, "\n".join([*readings, ""]).encode())
        shown = readings[:: -(-len(readings) // READINGS_SHOWN)]
        log.info(
            "Read %d training goals, all listed in %s:\n  %s",
            len(readings),
            self.folder.readings,
            "\n  ".join(shown),
        )
        goals = tqdm(self.goals.items(), "label", disable=not self.progress)
        labeler = self.own("labeler")
        judge = (
            AskingJudge(self.reader.answers) if self.reader.asks and labeler is None else as_judge(labeler)
        )
        with self.reader.saving(self.folder.reader):
            labels = label(
                self.steps, goals, judge, self.config["label"]["label_budget"], widely=labeler is not None
            )
        if unreached := labels.unreached:
            log.info(
                "%d of %d goals are never reached in the data; results.json lists them.",
                len(unreached),
                len(labels.goals),
            )
        unplanned = unplanned_goals(self.rules, self.data, labels)
        log.info(
            "%d of %d goals can be planned in the data's layouts.",
            len(labels.goals) - len(unplanned),
            len(labels.goals),
        )
        labels.save(self.folder.labels)

    def solve(self) -> None:
        if self.config["solve"]["solver"] == "tabular":
            paths = Paths.solve(self.data, self.labels, PATHS, self.seed, self.workers, self.progress)
            paths.save(self.folder.paths)
        elif (solver := self.own("solver")) is not None:
            problem = Problem(self.data, self.labels, self.rules, self.reader, self.seed)
            count = self.config["solve"]["solver_episodes"]
            solved, paths = demonstrate(method(solver, "solver", "solve"), problem, count, self.progress)
            solved.save(self.folder.solved)
            paths.save(self.folder.paths)
        Planner(self.reader, self.rules, self._own_labels).save(self.folder.planner)

    def finetune(self) -> None:
        """If only another of the agent's files is missing, the student is not trained again."""
        folder, weights = self.folder, self.folder.student
        if not self.is_trained:
            if not folder.best.exists():
                folder.checkpoint.unlink(missing_ok=True)  # it cannot bring back an earlier round's weights
            self.team.agree(self.config)
            files.write_json(folder.training, "training", self.train())
            weights = folder.best
        files.check_whole(weights)
        files.write_bytes(folder.student, weights.read_bytes())  # with no model loaded a second time
        abstraction = self.config["finetune"]["abstraction"]
        save_grounds(folder.agent, TeduoPolicy.name, self.reader, self.rules, self._own_labels, abstraction)

    def train(self) -> dict[str, Any]:
        from teduo_gym.agents.teduo.student.finetune import finetune

        folder, stored = self.folder, self.config["finetune"]
        skills = count_skills(self.labels.clauses, self.data, traits_of(self.rules))
        needed = stored["examples_per_skill"] * skills
        examples = stored["examples"] or min(needed, stored["most_examples"] or needed)
        sizes = {"examples": examples, "view_size": self.view_size}
        settings = Finetuning(**{field.name: stored[field.name] for field in fields(Finetuning)} | sizes)
        teacher: Teacher
        style = OwnAbstraction(self.own("abstraction")) if settings.abstraction else settings.prompt
        if self.config["solve"]["solver"] != "model":
            paths, reworded = Paths.load(folder.paths), settings.reworded_share
            teacher = TabularTeacher(self.rules, self.solved, self.labels, paths, style, reworded)
        else:
            teacher = ModelTeacher(self.rules, self.data, self.labels, settings, style)
        rounds, may_spawn = Rounds(teacher, settings, self.team, self.seed), self.workers != 1
        history = finetune(rounds, folder.best, folder.checkpoint, may_spawn, self.progress, folder.curves)
        return {"examples": examples, **history}

    @property
    def is_trained(self) -> bool:
        return self.folder.student.exists() and self.folder.training.exists()

    @property
    def seed(self) -> int:
        return self.config["collect"]["seed"]

    @property
    def view(self) -> ViewName:
        return self.config["collect"]["view"]

    @property
    def view_size(self) -> int:
        return self.config["finetune"]["view_size"] or level_of(make_env(self._specs[0])).agent_view_size

    @cached_property
    def data(self) -> Transitions:
        """With the env's names for states, which a dataset from elsewhere lacks."""
        data = Transitions.load(self.folder.data)
        return replace(data, vocabulary=data.vocabulary.naming(self._vocabulary.states))

    @cached_property
    def solved(self) -> Transitions:
        """The transitions that step 2's paths lie in."""
        return Transitions.load(self.folder.solved) if is_own(self.config["solve"]["solver"]) else self.data

    @property
    def _own_labels(self) -> Labels | None:
        """An agent keeps a user's labels, so that it takes a goal to be met when they say so."""
        return self.labels if self.config["label"]["labeler"] else None

    @cached_property
    def labels(self) -> Labels:
        return Labels.load(self.folder.labels)

    @cached_property
    def steps(self) -> Steps:
        return Steps.of(self.data)

    @cached_property
    def rules(self) -> Rules:
        return learn_and_check(self.steps)

    @cached_property
    def reader(self) -> GoalReader:
        return grounded(self._reader, self.rules)

    @cached_property
    def goals(self) -> Mapping[str, Goal]:
        with self.reader.saving(self.folder.reader):
            goals = self.readings or read_goals(self.reader, self._texts)
        return _without_tiles(goals) if self.view == "partial" else goals

    @cached_property
    def _reader(self) -> GoalReader:
        name, ask = self.config["label"]["reader"], self.config["label"]["ask"]
        if is_own(name):
            return OwnReader(self.own("reader"))
        # Answers that this model has given before in this run are not asked again.
        is_kept = self.folder.reader.exists() and not own_name(self.folder.reader)
        reader = GoalReader.load(self.folder.reader) if is_kept else GoalReader.shipped()
        if (reader.name, reader.asks) == (name, ask):
            return reader
        return GoalReader(saved_model(name), ask)  # the name may come from a stored config

    @cached_property
    def _specs(self) -> list[EnvSpec]:
        return [find_spec(env_id) for env_id in dict.fromkeys(self.config["collect"]["env"])]

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return reduce(Vocabulary.joined, [Vocabulary.of(make_env(spec)) for spec in self._specs])

    @cached_property
    def _texts(self) -> Mapping[str, int | None]:
        return self.config["label"]["goals"] or dict.fromkeys(
            goal for spec in self._specs for goal in training_goals(spec)
        )


def _without_tiles(goals: Mapping[str, Goal]) -> dict[str, Goal]:
    kept = {
        text: goal
        for text, goal in goals.items()
        if not any(thing.tile for clause in goal.clauses for thing in clause.things)
    }
    if not kept:
        raise GoalError(
            "Every goal names a tile, which a partial view does not place. Name things, or use --view full."
        )
    if dropped := len(goals) - len(kept):
        log.info("Left out %d goals that name a tile, which a partial view does not place.", dropped)
    return kept

"""The `teduo` command. It parses and calls; slow imports wait until a command needs them."""

import logging
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import tyro

from teduo_gym.comparison.options import CompareOptions
from teduo_gym.core.errors import TeduoError, check_at_least
from teduo_gym.experiments.nmvn import NMVNExperiment
from teduo_gym.experiments.options import DEFAULTS, EXPERIMENTS
from teduo_gym.runs.options import RunOptions


@dataclass(frozen=True)
class Run(RunOptions):
    """The main job: collect, label, solve, fine-tune and evaluate. Run it again to resume."""

    until: ClassVar[str | None] = None

    def run(self) -> None:
        from teduo_gym.runs.pipeline import run

        folder = run(self, self.until)
        if self.until in (None, "evaluate"):
            print(folder.table.read_text("utf-8"))
        print(f"Saved in {folder.root}")


class Collect(Run):
    """Collect unlabeled transitions into a run's folder."""

    until = "collect"


class Label(Run):
    """Step 1: read the goals and label the transitions."""

    until = "label"


class Solve(Run):
    """Step 2: make the planner from the learned rules, and solve each goal's Q-table if asked."""

    until = "solve"


class Finetune(Run):
    """Step 3: fine-tune the language model."""

    until = "finetune"


@dataclass(frozen=True)
class Evaluate:
    """Score any policy on any MiniGrid env, or do a run's last stage."""

    policy: str | None = None
    """teduo (the default), planner, nmvn, random, bot, or a run's or agent's folder."""
    env: tuple[str, ...] | None = None
    """A MiniGrid id, or module:Id-v0. Default: Teduo/Synth-v0."""
    view: Literal["full", "partial"] | None = None
    """Show the policy the whole grid (the default), or only MiniGrid's own partial view."""
    episodes: int | None = None
    """For each pairing of layouts and goals. Default: 100."""
    max_steps: int | None = None
    """The step limit of an episode. Default: the env's own."""
    seed: int | None = None
    """Chooses the episodes. Default: 0."""
    workers: int | None = None
    """Processes. Default: 1."""
    device: str | None = None
    """Where the models run: cpu, cuda, cuda:N or mps. Default: the first accelerator that works."""
    records: Path | None = None
    """Write every episode's record to this new JSON file."""
    out: Path | None = None
    """Finish this run and write its results. What is not given follows the run's own settings."""
    reader: str | None = None
    """module:object: your own reader, if the agent was trained with one or is to use one."""
    abstraction: str | None = None
    """module:object: the abstraction of your own that the agent was trained with."""
    labeler: str | None = None
    """With --out, as in `teduo run`."""
    solver: str | None = None
    """With --out, as in `teduo run`."""

    def run(self) -> None:
        from teduo_gym.agents.loading import load
        from teduo_gym.evaluation.harness import evaluate
        from teduo_gym.runs.pipeline import use_device

        given = {name: value for name, value in vars(self).items() if value is not None}
        if self.out:
            if others := sorted(given.keys() & {"policy", "seed", "records"}):
                raise TeduoError(
                    f"--out finishes a run, and takes no --{others[0]}. To score a run, pass its folder as --policy."
                )
            return _LastStage(**given).run()
        if self.labeler or self.solver:
            raise TeduoError("A trained agent needs no --labeler or --solver. Leave them out.")
        if self.records and self.records.exists():
            raise TeduoError(f"{self.records} exists. Give --records a new file.")
        if len(envs := ("Teduo/Synth-v0",) if self.env is None else self.env) != 1:
            raise TeduoError("A policy is scored on one env at a time. Give --env one id.")
        use_device(self.device)
        scoring = ("view", "episodes", "max_steps", "seed", "workers")
        settings = {name: given[name] for name in scoring if name in given}
        policy = given.get("policy", "teduo")
        if self.reader or self.abstraction:
            if settings.get("workers", 1) != 1:
                raise TeduoError("Workers cannot load --reader or --abstraction. Leave --workers out.")
            policy = load(policy, reader=self.reader, abstraction=self.abstraction)
        report = evaluate(policy, envs[0], **settings, progress=True)
        print(report)
        if self.records:
            report.save(self.records)


class _LastStage(Run):
    until = "evaluate"


@dataclass(frozen=True)
class Rules:
    """Print the learned rules, each with its count and its accuracy on held-out transitions."""

    source: Annotated[str, tyro.conf.arg(name="run")] = "planner"
    """A run's or an agent's folder. Default: the shipped agents."""

    def run(self) -> None:
        from teduo_gym.runs.rules import rules_of
        from teduo_gym.world.rule_text import rules_in_words

        print(rules_in_words(rules_of(self.source)))


@dataclass(frozen=True)
class Play:
    """Type goals and watch the agent carry them out."""

    policy: str = "teduo"
    """teduo, planner, nmvn, or a run's or agent's folder."""
    env: str = "Teduo/Synth-v0"
    view: Literal["full", "partial"] = "full"
    """With "partial", the agent gets only MiniGrid's own view, and only what it has seen is drawn."""
    seed: int = 0
    max_steps: int = 300
    """For each goal."""
    delay: float = 0.08
    """Seconds between frames."""
    device: str | None = None
    """Where the models run: cpu, cuda, cuda:N or mps. Default: the first accelerator that works."""
    reader: str | None = None
    """module:object: your own reader, if the agent was trained with one or is to use one."""
    abstraction: str | None = None
    """module:object: the abstraction of your own that the agent was trained with."""

    def run(self) -> None:
        from teduo_gym.agents.loading import load
        from teduo_gym.evaluation.play import play
        from teduo_gym.runs.pipeline import use_device

        check_at_least(self, seed=0, max_steps=1, delay=0)
        use_device(self.device)
        policy = load(self.policy, reader=self.reader, abstraction=self.abstraction)
        play(policy, self.env, self.seed, self.max_steps, self.delay, self.view)


@dataclass(frozen=True)
class Export:
    """Hand a run's agent or labelled data to other libraries."""

    out: Path
    """A new folder."""
    source: Annotated[str, tyro.conf.arg(name="run")] = "teduo"
    """A run's folder. The shipped agent, "teduo", has a checkpoint but no data."""
    to: Literal["huggingface", "minari"] = "huggingface"
    """A checkpoint that `vllm serve` takes, or a dataset of goal-conditioned episodes."""
    episodes: int = 2000
    """For Minari."""

    def run(self) -> None:
        if self.to == "minari":
            from teduo_gym.datasets import to_minari
            from teduo_gym.runs.hindsight import labelled_episodes

            to_minari(labelled_episodes(self.source, self.episodes), self.out)
        else:
            from teduo_gym.agents.loading import find_agent
            from teduo_gym.agents.teduo.student.export import export_checkpoint

            export_checkpoint(find_agent(self.source), self.out)
        print(f"Saved in {self.out}")


Experiments: Any = tyro.extras.subcommand_type_from_defaults(
    {**DEFAULTS, "nmvn": NMVNExperiment()},
    EXPERIMENTS,
    prefix_names=False,
)


@dataclass(frozen=True)
class Experiment:
    """Reproduce a table or figure of the papers. Run it again to resume."""

    name: tyro.conf.OmitArgPrefixes[Experiments]

    def run(self) -> None:
        self.name.run()


def _compare(options: CompareOptions) -> None:
    from teduo_gym.comparison.compare import compare

    compare(options)


def main(arguments: list[str] | None = None) -> None:
    simple = Run, Collect, Label, Solve, Finetune, Evaluate, Rules, Play, Export
    commands: dict[str, Any] = {
        **{command.__name__.lower(): command for command in simple},
        "compare": CompareOptions,
        "experiment": Experiment,
    }
    description = "Instruction-following agents from unlabeled transitions."
    logging.basicConfig(format="%(message)s")
    logging.getLogger("teduo_gym").setLevel(logging.INFO)
    try:
        command = tyro.extras.subcommand_cli_from_dict(
            commands, prog="teduo", args=arguments, description=description, config=(tyro.conf.DisallowNone,)
        )
        if isinstance(command, CompareOptions):
            _compare(command)
        else:
            command.run()
    except TeduoError as error:
        sys.exit(f"teduo: {error}")
    except KeyboardInterrupt:
        sys.exit("teduo: stopped. The same command resumes a run.")


if __name__ == "__main__":
    main()

"""The main job from top to bottom: claim the folder, settle its config, and do the missing stages."""

from __future__ import annotations

import logging
import time
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial

from teduo_gym.agents.teduo.student.distributed import Team
from teduo_gym.core import files, parallel
from teduo_gym.core.errors import ConfigError, GoalError, ModelError, StorageError
from teduo_gym.core.parts import Parts, own_parts
from teduo_gym.core.transitions import Transitions
from teduo_gym.datasets import collect
from teduo_gym.envs.registry import find_spec
from teduo_gym.language.goals import Goal
from teduo_gym.runs import format_1, sources
from teduo_gym.runs.config import Config, Flat, defaults, flat, resolve
from teduo_gym.runs.folder import STAGES, RunFolder
from teduo_gym.runs.learning import Learning
from teduo_gym.runs.options import RunOptions
from teduo_gym.runs.results import POLICIES, write_results

log = logging.getLogger(__name__)


def run(
    options: RunOptions,
    until: str | None = None,
    progress: bool = True,
    readings: Mapping[str, Goal] | None = None,
) -> RunFolder:
    """Do whatever is missing, up to the stage `until`. A setting that is not given follows the stored run.

    `readings` gives the training goals already read, as when an experiment trains on ground truth.
    """
    if until not in (None, *STAGES):
        raise ConfigError(f"There is no stage called {until!r}. Choose from: {', '.join(STAGES)}.")
    stages = STAGES[: STAGES.index(until or STAGES[-1]) + 1]
    folder = RunFolder(options.folder)
    stored = folder.stored_config()
    config = resolve(options, stored, [stage for stage in stages[:-1] if until and folder.has_begun(stage)])
    for env_id in config["collect"]["env"] if options.env else ():
        find_spec(env_id)
    workers = (
        parallel.cluster_address(options.ray) if options.ray else options.workers or min(parallel.cores(), 8)
    )
    use_device(options.device)
    team, parts = Team.join(), own_parts(options)
    if not team.leads:  # it has nothing to do but its share of the fine-tuning, if it comes to that
        if shared := team.agree():
            Learning(folder, shared, team, parts=parts).train()
        return folder

    with folder.claimed():
        settings, dataset = settle(folder, stored, config, options.env, parts)
        missing = [stage for stage in stages if not folder.is_done(folder.step(stage, settings[stage]))]
        learning = Learning(folder, config, team, workers, progress, readings, parts)
        learning.check_parts(missing)
        if "finetune" not in missing or learning.is_trained:
            team.agree(None)
        if "label" in missing or ("label" in stages and not folder.reader.exists()):
            learning.prepare()
        elif "label" in stages:
            files.check_whole(folder.reader)
        if config != stored:
            files.write_json(folder.config, "run", config)
        if stored:
            log.info("Going on with the run in %s, on %s.", folder.root, " ".join(config["collect"]["env"]))

        work: dict[str, Callable[[], None]] = {
            "collect": partial(_collect, learning, dataset),
            "label": learning.label,
            "solve": learning.solve,
            "finetune": learning.finetune,
        }
        for stage in stages:
            start = time.perf_counter()
            try:
                if stage in work:
                    folder.make(folder.step(stage, settings[stage]), work[stage])
                else:
                    write_results(learning, settings[stage])
            except (ConfigError, GoalError, ModelError):
                _forget(folder, stage, config, stored or defaults(**flat(config)))
                raise
            if stage in missing:
                log.info("%s: done in %.0f s.", stage, time.perf_counter() - start)
    return folder


def settle(
    folder: RunFolder, stored: Config | None, config: Config, named_envs: tuple[str, ...] | None, parts: Parts
) -> tuple[dict[str, Flat], Transitions | None]:
    """Refuse a config that the folder's work was not made with.

    Returns all that each stage depends on, and the dataset, if there is one and it is still there.
    """
    sources.check_named(config["collect"]["env"], named_envs)
    envs, dataset = sources.of_envs(config["collect"]["env"]), None
    if source := config["collect"]["dataset"]:
        try:
            dataset = sources.imported(config)
        except StorageError:  # the run's own copy serves if the dataset has since been removed
            if not (stored and stored["collect"]["dataset"] == source and folder.data.exists()):
                raise
    if stored and not all(
        folder.knows(folder.step(stage, {})) for stage in STAGES if folder.has_begun(stage)
    ):
        _adopt(folder, stored, envs)
    settings = _cumulative(sources.with_code(sources.described(config, dataset), parts), envs)
    folder.check(settings[STAGES[-1]])
    return settings, dataset


def finished(folder: RunFolder, named_envs: tuple[str, ...] | None, parts: Parts) -> Config:
    """The config of a run whose agent is whole and whose sources are as they were. The caller holds the folder."""
    config = folder.stored_config()
    assert config
    settings, _ = settle(
        folder, config, resolve(RunOptions(env=named_envs, **parts), config), named_envs, parts
    )
    if not all(folder.is_done(folder.step(stage, settings[stage])) for stage in STAGES[:-1]):
        named = f" --env {' '.join(named_envs)}" if named_envs else ""
        raise ConfigError(
            f"The run in {folder.root} has no agent yet, or lacks a file. "
            f"Finish it: teduo finetune --out {folder.root}{named}"
        )
    return config


def use_device(name: str | None) -> None:
    """Importing torch takes seconds, which a command that needs no model is spared."""
    if name is not None:
        from teduo_gym.models import devices

        devices.use_device(name)


def _forget(folder: RunFolder, stage: str, config: Config, before: Config) -> None:
    """Take back the settings of a stage that failed and left nothing, so that the one at fault can be left out."""
    if not folder.has_begun(stage) and config[stage] != before[stage]:
        files.write_json(folder.config, "run", config | {stage: before[stage]})
        log.warning("The new settings of the stage %s are not kept. Give those that you want again.", stage)


def _cumulative(config: Config, envs: Flat) -> dict[str, Flat]:
    """For each stage, its settings and those of all before it."""
    return {
        stage: flat({s: config[s] for s in STAGES[: n + 1]}) | envs | {"job": "run"}
        for n, stage in enumerate(STAGES)
    }


def _adopt(folder: RunFolder, stored: Config, envs: Flat) -> None:
    """Work with no record was made with the stored config. Its env is taken to be as it is now."""
    data = Transitions.load(folder.data) if stored["collect"]["dataset"] and folder.data.exists() else None
    settings = _cumulative(sources.described(stored, data), envs)
    spare = {"model": (folder.paths.name, folder.solved.name), "tabular": (folder.solved.name,)}
    unused = spare.get(stored["solve"]["solver"], ())
    for stage in STAGES:
        format_1.adopt(folder, folder.step(stage, settings[stage]), unused)
    for policy in POLICIES:
        format_1.adopt(folder, folder.scoring(policy, settings["evaluate"]))


def _collect(learning: Learning, dataset: Transitions | None) -> None:
    settings = learning.config["collect"]
    if not settings["dataset"]:
        shares = {name: settings[name] for name in ("explore", "random")}
        mix = {"bot": max(1 - sum(shares.values()), 0), **shares}
        envs, total = settings["env"], settings["transitions"]
        counts = Counter[str]()
        for number, env in enumerate(envs):
            counts[env] += len(range(number, total, len(envs)))
        gather = partial(
            collect,
            mix=mix,
            view=learning.view,
            seed=learning.seed,
            workers=learning.workers,
            progress=learning.progress,
        )
        dataset = Transitions.join(gather(env, count) for env, count in counts.items() if count)
    (dataset or learning.data).save(learning.folder.data)

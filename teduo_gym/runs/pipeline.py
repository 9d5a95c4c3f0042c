"""The main job from top to bottom: claim the folder, check its config, and do the missing stages."""

from __future__ import annotations

import logging
import time

from teduo_gym.agents.teduo.student.distributed import Team
from teduo_gym.core import parallel
from teduo_gym.envs.registry import find_spec
from teduo_gym.runs.config import continued, resolve
from teduo_gym.runs.folder import STAGES, RunFolder
from teduo_gym.runs.options import RunOptions
from teduo_gym.runs.stages import Stages

log = logging.getLogger(__name__)


def run(options: RunOptions, until: str | None = None, progress: bool = True) -> RunFolder:
    """Do whatever is missing, up to the stage `until`. Given a stage, the run's stored options are kept."""
    folder, config, team = RunFolder(options.folder), resolve(options), Team.join()
    workers = options.ray or options.workers or min(parallel.cores(), 8)
    if not team.leads:  # it has nothing to do but its share of the fine-tuning, if it comes to that
        if shared := team.agree():
            Stages(folder, shared, team, workers, progress=False).train()
        return folder
    for env_id in options.env:
        find_spec(env_id)
    with folder.claimed():
        if stored := folder.stored_config():
            config = continued(stored, options) if until else config
            if folder.has_begun("finetune"):  # no option sets this, so it stays as the run's release had it
                config["finetune"]["most_examples"] = stored["finetune"].get("most_examples")
        folder.adopt(config)
        stages = Stages(folder, config, team, workers, progress)
        if options.dataset and folder.is_done("collect"):
            stages.check_source()
        missing = [s for s in STAGES[: STAGES.index(until or STAGES[-1]) + 1] if not folder.is_done(s)]
        if "finetune" not in missing:
            team.agree(None)
        if "label" in missing:
            # Now, so that an unreadable goal does not wait for the long work.
            log.info("Read %d training goals.", len(stages.goals))
        for stage in missing:
            start = time.perf_counter()
            getattr(stages, stage)()
            log.info("%s: done in %.0f s.", stage, time.perf_counter() - start)
    return folder

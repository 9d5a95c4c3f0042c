"""The NMVN paper's experiment: pretraining, composition, Figure 3, and missions with "or" and "not"."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from teduo_gym.core import files
from teduo_gym.core.errors import check_at_least

CURRICULA = (
    ("green box", "blue key", "green key", "blue box"),
    ("yellow box", "red ball", "yellow ball", "red box"),
    ("purple key", "grey box", "grey key", "purple box"),
)
BASE_TASKS = 2  # the rest of a curriculum recombines their attributes


@dataclass(frozen=True)
class NMVNExperiment:
    """Train NMVN and compare it with its FiLM DQN baseline. Run it again to resume."""

    out: Path = Path("runs/nmvn")
    """The folder for the agent, results.json, results.md and curricula.png."""
    seed: int = 0
    """Seeds all training."""
    updates: int = 24_000
    """Gradient steps of pretraining, each on 128 fresh env steps."""
    mission_steps: int = 32_000
    """Env steps in which the saved agent practises all kinds of mission together."""
    trials: int = 3
    """Runs of each curriculum with NMVN."""
    baseline_trials: int = 1
    """Runs of each curriculum with the baseline; 0 leaves it out."""
    limit: int = 15_000
    """Env steps after which a curriculum task counts as failed."""
    episodes: int = 200
    """Episodes behind each final score of a task. Groups of missions get five times as many."""
    threads: int = 1
    """CPU threads. The networks are too small to gain much from more."""

    def __post_init__(self) -> None:
        counts = dict.fromkeys(("updates", "mission_steps", "trials", "limit", "episodes", "threads"), 1)
        check_at_least(self, seed=0, baseline_trials=0, **counts)

    def run(self) -> dict[str, Any]:
        import torch

        from teduo_gym.experiments import nmvn_report

        threads = torch.get_num_threads()
        torch.set_num_threads(self.threads)
        try:
            results = self._measure()
        finally:
            torch.set_num_threads(threads)
        table = nmvn_report.table(results)
        files.write_json(Path(self.out, "results.json"), "nmvn results", results)
        files.write_bytes(Path(self.out, "results.md"), table.encode())
        print(f"\n{table}\nThe agent and the results are in {self.out}.")
        if find_spec("matplotlib"):
            files.write_bytes(Path(self.out, "curricula.png"), nmvn_report.plot(results))
        else:
            print("For the plot, pip install matplotlib and run this again.")
        return results

    def _measure(self) -> dict[str, Any]:
        from teduo_gym.experiments import nmvn_stages as stages

        values, agent = Path(self.out, "stages", "values.safetensors"), Path(self.out, "agent")
        pretrained = {"seed": self.seed, "updates": self.updates}
        trained = {**pretrained, "mission_steps": self.mission_steps}
        scored = {"episodes": self.episodes}

        results: dict[str, Any] = {"settings": {k: v for k, v in asdict(self).items() if k != "out"}}
        work = partial(stages.pretraining, values, self.updates, self.seed)
        results["pretraining"] = self._stage("pretraining", pretrained, work, makes=values)
        work = partial(stages.composition, values, self.episodes, self.seed)
        results["composition"] = self._stage("composition", pretrained | scored, work)
        work = partial(stages.training, values, agent, self.mission_steps, self.seed)
        results["training"] = self._stage("training", trained, work, makes=agent / "agent.json")
        work = partial(stages.missions, agent, self.episodes)
        results["missions"] = self._stage("missions", trained | scored, work)

        for method, trials in (("nmvn", self.trials), ("baseline", self.baseline_trials)):
            source, settings = (values, pretrained) if method == "nmvn" else (None, {"seed": self.seed})
            results[method] = [
                [
                    self._stage(
                        f"{method}-curriculum-{number + 1}-trial-{trial + 1}",
                        {**settings, "limit": self.limit},
                        partial(stages.curriculum, source, tasks, self.limit, [self.seed, number, trial]),
                    )
                    for trial in range(trials)
                ]
                for number, tasks in enumerate(CURRICULA)
            ]
        return results

    def _stage(
        self, name: str, settings: dict[str, int], work: Callable[[], dict], makes: Path | None = None
    ) -> dict[str, Any]:
        """The result of `work`, which is skipped if it has been finished with the same settings."""
        record = Path(self.out, "stages", f"{name}.json")
        if record.exists() and (makes is None or makes.exists()):
            done = files.read_json(record, "nmvn stage")
            if done.pop("settings", None) == settings:
                print(f"{name}: already done")
                return done
        # Written first, so that a crash cannot leave an old record beside new weights.
        files.write_json(record, "nmvn stage", {})
        print(f"{name}: running", flush=True)
        wall, cpu = time.perf_counter(), time.process_time()
        done = work() | {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
        files.write_json(record, "nmvn stage", {"settings": settings, **done})
        return done

"""The NMVN paper's experiment: pretraining, composition, Figure 3, and missions with "or" and "not"."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from teduo_gym.core import files
from teduo_gym.core.errors import check_at_least
from teduo_gym.runs.store import Step, Store

log = logging.getLogger(__name__)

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
    """The folder for the agent, results.json, results.md, the plots and TensorBoard's curves/."""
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

        from teduo_gym.evaluation.curve_plots import plot_curves
        from teduo_gym.experiments import nmvn_report

        threads = torch.get_num_threads()
        torch.set_num_threads(self.threads)
        try:
            with Store(Path(self.out)).claimed():
                results = self._measure()
                table = nmvn_report.table(results)
                files.write_json(Path(self.out, "results.json"), "nmvn results", results)
                files.write_bytes(Path(self.out, "results.md"), table.encode())
        finally:
            torch.set_num_threads(threads)
        print(f"\n{table}\nThe agent and the results are in {self.out}.")
        if find_spec("matplotlib"):
            files.write_bytes(Path(self.out, "curricula.png"), nmvn_report.plot(results))
            if picture := plot_curves(self._plotted(), "png"):
                files.write_bytes(Path(self.out, "curves.png"), picture)
        else:
            print("For the plots, pip install matplotlib and run this again.")
        return results

    def _measure(self) -> dict[str, Any]:
        from teduo_gym.experiments import nmvn_stages as stages

        values, agent = Path(self.out, "stages", "values.safetensors"), Path(self.out, "agent")
        pretrained = {"job": "experiment nmvn", "seed": self.seed, "updates": self.updates}
        trained = {**pretrained, "mission_steps": self.mission_steps}
        Store(Path(self.out)).check(trained)

        results: dict[str, Any] = {"settings": {k: v for k, v in asdict(self).items() if k != "out"}}
        work = partial(stages.pretraining, values, self.updates, self.seed, self._curves / "pretraining")
        results["pretraining"] = self._stage("pretraining", pretrained, work, makes=[values])
        work = partial(stages.composition, values, self.episodes, self.seed)
        results["composition"] = self._stage(f"composition-{self.episodes}", pretrained, work, needs=[values])
        work = partial(
            stages.training, values, agent, self.mission_steps, self.seed, self._curves / "missions"
        )
        results["training"] = self._stage("training", trained, work, makes=[agent], needs=[values])
        work = partial(stages.missions, agent, self.episodes)
        results["missions"] = self._stage(f"missions-{self.episodes}", trained, work, needs=[agent])

        for method, trials in (("nmvn", self.trials), ("baseline", self.baseline_trials)):
            source = values if method == "nmvn" else None
            results[method] = [
                [
                    self._stage(
                        name := self._trial(method, number, trial),
                        pretrained,
                        partial(
                            stages.curriculum,
                            source,
                            tasks,
                            self.limit,
                            [self.seed, number, trial],
                            self._curves / name,
                        ),
                        needs=[source] if source else [],
                    )
                    for trial in range(trials)
                ]
                for number, tasks in enumerate(CURRICULA)
            ]
        return results

    @property
    def _curves(self) -> Path:
        return Path(self.out, "curves")

    def _trial(self, method: str, curriculum: int, trial: int) -> str:
        return f"{method}-curriculum-{curriculum + 1}-trial-{trial + 1}-limit-{self.limit}"

    def _plotted(self) -> dict[str, list[Path]]:
        folders = {name: [self._curves / name] for name in ("pretraining", "missions")}
        for method, trials in (("nmvn", self.trials), ("baseline", self.baseline_trials)):
            folders[f"{method}, first task"] = [
                self._curves / self._trial(method, number, trial) / "task-1"
                for number in range(len(CURRICULA))
                for trial in range(trials)
            ]
        return folders

    def _stage(
        self,
        name: str,
        settings: dict[str, Any],
        work: Callable[[], dict],
        makes: Sequence[Path] = (),
        needs: Sequence[Path] = (),
    ) -> dict[str, Any]:
        """The figures that `work` returns, and its cost. Sizes that are in `name` may change between commands."""
        figures = Path(self.out, "stages", f"{name}.json")

        def timed() -> None:
            log.info("%s: running", name)
            wall, cpu = time.perf_counter(), time.process_time()
            done = work() | {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
            files.write_json(figures, "nmvn stage", done)

        Store(Path(self.out)).make(Step(name, [figures, *makes], settings, needs), timed)
        return files.read_json(figures, "nmvn stage")

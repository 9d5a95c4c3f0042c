"""What a run can be told. The field docs are the command line's help."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class RunOptions:
    out: Path | None = None
    """The run's folder. Default: runs/default, or runs/quick."""
    quick: bool = False
    """A first look in about two minutes: less data, training and evaluation."""
    env: tuple[str, ...] = ("Teduo/Synth-v0",)
    """One or more MiniGrid ids, or module:Id-v0. Each mention gets an equal share; the first is evaluated."""
    dataset: str | None = None
    """Learn from these transitions instead of collecting: our file, a Minari id or folder, or an .npz."""
    goals: Path | None = None
    """A text file with one training goal on each line. Default: the env's list, or its missions."""
    transitions: int | None = None
    """How many to collect, or to use from --dataset. Default: 100,000, or the whole dataset."""
    explore: float = 0.1
    """The share collected by the explorer. The bot collects what is left, if it can run."""
    random: float = 0.0
    """The share collected by a uniformly random policy."""
    model: str | None = None
    """A Hugging Face causal model, by name or folder, for steps 1 and 3. Default: SmolLM2.
    A server or vllm:NAME cannot be fine-tuned, so it does step 1 only."""
    reader: str | None = None
    """Another model for step 1 alone. It may be a server, as http://HOST:8000/v1#NAME, or vllm:NAME."""
    ask: bool = False
    """Step 1 as in the paper, for large models: generated feature selection and a yes/no judge."""
    label_budget: int = 5000
    """Descriptions judged for each goal. A proxy network labels any others."""
    solver: Literal["model", "tabular"] = "model"
    """Step 2: search in dynamics learned from the data, or the paper's tabular Q-learning."""
    preset: Literal["cpu", "paper"] = "cpu"
    """Step 3's settings. "paper" is Table B.1 with the full listing as prompt, for large models on a GPU."""
    examples: int | None = None
    """Fine-tuning examples. Default: 10,000, and as many again for each kind of goal, up to 42,000."""
    layers: int | None = None
    """Fine-tune only the model's first layers; 0 keeps all. Default: the preset's."""
    episodes: int | None = None
    """Evaluation episodes for each policy in each cell. Default: 100."""
    seed: int = 0
    workers: int | None = None
    """Processes for collection and the reference rows. No result depends on it. Default: one a core, up to 8."""
    ray: str | None = None
    """Collect, solve and evaluate on the Ray cluster at this address, such as "auto"."""

    @property
    def folder(self) -> Path:
        return self.out or Path("runs/quick" if self.quick else "runs/default")

"""Step 3's settings. Kept apart from torch so that the command line starts quickly."""

from dataclasses import dataclass
from typing import Any

from teduo_gym.abstraction.styles import Style


@dataclass(frozen=True)
class Finetuning:
    """The defaults suit a CPU."""

    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    layers: int | None = 4
    """Keep only the model's first layers; None keeps all."""
    prompt: Style = "compact"
    """How states are described. "compact-v1" is what agents of format 1 were trained on."""
    partial_share: float = 0.0
    """The share of imagined episodes in which the agent has only the partial view."""
    view_size: int = 7
    """The side of that view, in tiles."""
    examples: int = 100_000
    """Distinct examples in all."""
    rounds: int = 20
    """Each round draws its share of the examples, trains on them, validates and saves a checkpoint."""
    epochs: int = 1
    """Passes over each round's examples."""
    student_share: float = 0.4
    """The share of later rounds' examples drawn from where the student itself goes."""
    validation_examples: int = 600
    batch_size: int = 24
    learning_rate: float = 5e-3
    warmup: float = 0.02
    max_grad_norm: float = 1.0
    lora_rank: int = 64
    lora_alpha: int = 64
    lora_dropout: float = 0.0
    abstraction: str | None = None
    """The name of a user's own, which writes the prompt in place of `prompt`."""
    micro_batch_size: int | None = None
    """Examples in one pass. A batch's gradients are accumulated over as many passes as it takes."""
    low_memory: bool = False
    """Checkpoint the gradients, keep one copy of the weights, and load the model as it was trained."""
    width: int | None = 192
    """Narrow a Llama to this many hidden units; None keeps all."""
    reworded_share: float = 0.0
    """For prompts that show the goal's text: the share of imagined episodes in which it is put in other words."""

    @property
    def depth(self) -> dict[str, int]:
        """For transformers' `from_pretrained`."""
        return {"num_hidden_layers": self.layers} if self.layers else {}


PAPER = Finetuning(
    layers=None,
    width=None,
    prompt="paper",
    epochs=3,
    student_share=0.0,
    validation_examples=10_000,
    batch_size=10,
    learning_rate=2e-5,
    warmup=0.01,
    max_grad_norm=0.3,
    lora_rank=512,
    lora_alpha=512,
    lora_dropout=0.1,
    micro_batch_size=2,
    low_memory=True,
)
"""Table B.1, with the paper's prompt and whole plans. For large models on a GPU."""

DIRECT = Finetuning(prompt="direct", reworded_share=0.7, student_share=0.2, validation_examples=2000)
"""The paper's idea at a CPU's size: the student reads the goal's own words, and finds its things by name."""


def stored_settings(notes: dict[str, Any]) -> Finetuning:
    """Those in a student's file. Format 1 had no partial view, no narrowing, and another compact description."""
    stored: dict[str, Any] = {"width": None, **notes["settings"]}
    if "partial_share" not in stored and stored["prompt"] == "compact":
        stored = {**stored, "prompt": "compact-v1"}
    return Finetuning(**stored)

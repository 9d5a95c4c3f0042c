"""What a run can be told. The field docs are the command line's help."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from teduo_gym.abstraction.styles import Style
from teduo_gym.core.parts import Part


@dataclass(frozen=True)
class RunOptions:
    """None means not given: the setting then follows `config`, or else the run in `out`, or else its default."""

    out: Path | None = None
    """The run's folder. Default: runs/default, or runs/quick."""
    quick: bool | None = None
    """A first look: less data, training and evaluation."""
    env: tuple[str, ...] | None = None
    """One or more MiniGrid ids, or module:Id-v0. Each mention gets an equal share; the first is evaluated.
    Default: Teduo/Synth-v0 or, with --preset direct, Teduo/GoToLocal-v0 and BabyAI-PickupDist-v0."""
    view: Literal["full", "partial"] | None = None
    """Collect, train and score with the whole grid (the default), or with only MiniGrid's own partial view."""
    dataset: str | None = None
    """Learn from these transitions instead of collecting: our file, a Minari id or folder, or an .npz."""
    goals: Path | None = None
    """Training goals: text with one on each line, .csv, .json or .jsonl. Default: the env's list or missions."""
    transitions: int | None = None
    """How many to collect, or to use from --dataset. Default: 100,000, or the whole dataset."""
    explore: float | None = None
    """The share collected by the explorer. The bot collects what is left, if it can run. Default: 0.1."""
    random: float | None = None
    """The share collected by a uniformly random policy. Default: 0."""
    model: str | None = None
    """A Hugging Face causal model, by name or folder, for steps 1 and 3. Default: SmolLM2.
    A server or vllm:NAME cannot be fine-tuned, so it does step 1 only."""
    reader: Part | None = None
    """Another model for step 1 alone. It may be a server, as http://HOST:8000/v1#NAME, or vllm:NAME.
    module:object is a reader of your own. From Python, a part may also be the object itself."""
    ask: bool | None = None
    """Step 1 as in the paper, for large models: generated feature selection and a yes/no judge."""
    label_budget: int | None = None
    """Descriptions judged for each goal. A proxy network labels any others. Default: 5,000."""
    solver: Part | None = None
    """Step 2: "model", the default, searches what was learned from the data, and "tabular" is the paper's
    Q-learning. module:object is a solver of your own."""
    preset: Literal["cpu", "direct", "paper"] | None = None
    """Step 3's defaults. "paper" is Table B.1 with the paper's prompt, for large models on a GPU.
    With "direct" the model reads the goal's own words and no reader helps it, at a size for a CPU."""
    examples: int | None = None
    """Fine-tuning examples. Default: from --examples-per-skill and --most-examples."""
    layers: int | None = None
    """Fine-tune only the model's first layers; 0 keeps all. Default: the preset's."""
    episodes: int | None = None
    """Evaluation episodes for each policy and each pairing of layouts and goals. Default: 100."""
    seed: int | None = None
    """Seeds collection and training. Default: 0."""
    workers: int | None = None
    """Processes that collect, draw examples and score. No result depends on it. Default: one a core, up to 8."""
    ray: str | None = None
    """Collect, solve and evaluate on a Ray cluster that you have started: HOST:PORT, or "auto"."""
    device: str | None = None
    """Where the models run: cpu, cuda, cuda:N or mps. Default: the first accelerator that works."""
    config: Path | None = None
    """Settings from a run's config.json, or from a short .json or .toml file. Flags go on top."""
    max_steps: int | None = None
    """The step limit of an evaluation episode. Default: the env's own."""
    examples_per_skill: int | None = None
    """Without --examples, this many for each common kind of goal, and for a maze of rooms. Default: 15,000."""
    most_examples: int | None = None
    """Without --examples, no more than this in all. Default: 60,000."""
    prompt: Style | None = None
    """What the model reads: a few facts, or the listing with our reading of the goal. With "paper" it reads the
    listing and the goal's own text, and writes every action to the goal. With "direct" it reads that text and the
    things by name. This and the rest default to the preset's."""
    partial_share: float | None = None
    """The share of training episodes in which the agent has only the partial view. Default: from --view."""
    view_size: int | None = None
    """The side of that view, in tiles. Default: the env's own."""
    rounds: int | None = None
    """Each round draws its share of the examples, trains on them, validates and saves a checkpoint."""
    epochs: int | None = None
    """Passes over each round's examples."""
    student_share: float | None = None
    """The share of later rounds' examples drawn from where the model itself goes (DAgger)."""
    validation_examples: int | None = None
    """Held-out examples behind the validation loss, up to a tenth of --examples."""
    batch_size: int | None = None
    """Examples in a gradient step, for each process."""
    learning_rate: float | None = None
    """Its peak. It falls linearly to 0 after the warm-up."""
    warmup: float | None = None
    """The share of training over which the learning rate rises."""
    max_grad_norm: float | None = None
    """Gradients are clipped to this norm."""
    lora_rank: int | None = None
    """The rank of the LoRA adapters."""
    lora_alpha: int | None = None
    """The adapters are scaled by alpha / rank."""
    lora_dropout: float | None = None
    """Dropout on the adapters' input."""
    micro_batch_size: int | None = None
    """Examples in one pass. A batch's gradients are accumulated over as many passes as it takes."""
    low_memory: bool | None = None
    """For large models: gradient checkpointing, and one copy of the model, in bfloat16 if the hardware has it."""
    abstraction: Part | None = None
    """module:object: your own, which writes the model's prompt in place of --prompt."""
    labeler: Part | None = None
    """module:object: your own, which says which steps fulfil each goal."""
    solver_episodes: int | None = None
    """Episodes that your own solver's policy plays in the learned rules, as demonstrations. Default: 3,000."""
    width: int | None = None
    """Narrow a Llama to the hidden units that the prompts use most; 0 keeps all. Default: the preset's."""
    reworded_share: float | None = None
    """If the prompt shows the goal's text: the share of episodes in which the reader's corpus rewords it."""

    @property
    def folder(self) -> Path:
        return Path(self.out or ("runs/quick" if self.quick else "runs/default")).expanduser()

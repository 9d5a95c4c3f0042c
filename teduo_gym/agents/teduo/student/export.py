"""The fine-tuned model as a standard Hugging Face checkpoint, which needs none of our code to run.

`Student` scores the plan's words alone, and masks those that cannot come next. A checkpoint has a row for
every token and no mask, so both rules are built into its weights.
"""

import copy
import logging
import math
import shutil
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModelForCausalLM, GenerationConfig

from teduo_gym.agents.loading import find_agent
from teduo_gym.agents.teduo.prompting import longest_plan
from teduo_gym.agents.teduo.student.model import Student
from teduo_gym.core import files
from teduo_gym.core.cells import DONE
from teduo_gym.core.errors import ModelError, StorageError
from teduo_gym.models.loading import load_causal, quiet

log = logging.getLogger(__name__)

GATED_FAMILIES = ("llama", "mistral", "qwen3")
"""Plain RMS-normed stacks whose `head_dim` transformers and vLLM both read from the config."""
FAINT, VETO = 2.0**-10, -(2.0**14)  # both are exact, and in range, in float16 and bfloat16
GATES = 3
PROBE = "take target ahead three left one:"


def export_checkpoint(agent_folder: Path, out: Path) -> None:
    """Write the model of a fine-tuned agent, or of a run, to the new folder `out`."""
    path = find_agent(agent_folder) / "student.safetensors"
    if not path.exists():
        raise StorageError(
            f"{path.parent} holds no fine-tuned model. Give a finished run, or its agent folder."
        )
    with files.new_folder(Path(out)) as draft, torch.no_grad(), quiet():
        student = Student.load(path).cpu().eval()
        tokenizer = _plain_tokenizer(student.tokenizer)
        rows = [*student.plan_ids[:-1], tokenizer.eos_token_id]  # a plan ends as any text does
        tokens = student.tokenizer.encode(PROBE, add_special_tokens=False)
        wanted = student(torch.tensor([tokens]), torch.tensor([len(tokens) - 1]))[0, :DONE]
        _save(_causal_model(student, rows), draft)
        tokenizer.save_pretrained(draft)
        _check(draft, student, rows, wanted)


def _causal_model(student: Student, rows: list[int]) -> Any:
    """It takes the student's weights away, so that a large model is in memory once."""
    backbone = student.backbone.merge_and_unload()
    embedding = backbone.get_input_embeddings()
    embedding.weight[student.word_ids] += student.corrections.weight[1:] / getattr(
        embedding, "embed_scale", 1
    )
    # Every other token scores the mean of the plan's words, and a mean never beats the best.
    head = student.head.mean(0).repeat(len(embedding.weight), 1)
    head[rows] = student.head

    config, weights = copy.deepcopy(backbone.config), backbone.state_dict()
    backbone.to("meta")
    config.tie_word_embeddings, config.eos_token_id = False, rows[-1]
    if config.model_type in GATED_FAMILIES:
        weights, head = _widen(config, weights, head)
        _add_gates(weights, head, rows, first=student.head.shape[1])
    else:
        log.warning(
            "A %s checkpoint writes the agent's plans when decoded greedily, but strays from them when sampled.",
            config.model_type,
        )
    model = _skeleton(config)
    model.base_model.load_state_dict(weights, assign=True)
    output = model.get_output_embeddings()
    output.weight = nn.Parameter(head)
    if output.bias is not None:
        output.bias = nn.Parameter(head.new_zeros(len(head)))
    # Greedy in effect. With `do_sample` off, `transformers serve` would ignore a request's temperature.
    model.generation_config = GenerationConfig(
        do_sample=True,
        temperature=1e-5,
        max_new_tokens=longest_plan(student.settings.prompt),
        eos_token_id=rows[-1],
        pad_token_id=rows[-1],
    )
    return model


def _widen(config: Any, weights: dict[str, Tensor], head: Tensor) -> tuple[dict[str, Tensor], Tensor]:
    """The same function with spare hidden units, which no layer reads or writes. Changes `config` to match.

    `weights` is emptied as it goes.
    """
    width, heads = config.hidden_size, config.num_attention_heads
    config.head_dim = getattr(config, "head_dim", None) or width // heads
    step = math.lcm(heads, 8)  # the config wants a multiple of the heads, and kernels one of 8
    config.hidden_size = step * math.ceil((width + GATES) / step)
    share = width / config.hidden_size  # an RMS norm now takes its mean over more units
    config.rms_norm_eps *= share
    wide = {}
    for name, blank in _skeleton(config).base_model.state_dict().items():
        rescaled = name.endswith("norm.weight") and blank.shape != weights[name].shape
        wide[name] = _padded(weights.pop(name), blank.shape) * (math.sqrt(share) if rescaled else 1)
    return wide, _padded(head, (len(head), config.hidden_size))


def _add_gates(weights: dict[str, Tensor], head: Tensor, rows: list[int], first: int) -> None:
    """Stand in for the bias that the head lacks, and for the masks of decoding.py.

    A gate is a spare unit that a token's embedding sets, too faintly to move a norm. It rides the residual
    stream to the last norm, which makes it large, and there it vetoes some rows of the head.
    """
    actions, counts, end = rows[:DONE], rows[DONE:-1], rows[-1:]
    others = sorted(set(range(len(head))) - set(rows))
    rules: list[tuple[list[int], list[int]]] = [(others, []), (counts, actions), (end, actions + counts)]
    for unit, (vetoed, unless_after) in enumerate(rules, first):
        weights["embed_tokens.weight"][:, unit] = FAINT
        weights["embed_tokens.weight"][unless_after, unit] = 0
        weights["norm.weight"][unit] = 1 / FAINT
        head[vetoed, unit] = VETO


def _plain_tokenizer(tokenizer: Any) -> Any:
    """The student was trained on bare prompts, so a server must add no start token and no chat markup."""
    plain = copy.deepcopy(tokenizer)
    if plain.encode(""):
        plain.add_bos_token = plain.add_eos_token = False
    plain.chat_template = "{{ messages[-1]['content'] }}"
    return plain


def _save(model: Any, folder: Path) -> None:
    try:
        model.save_pretrained(folder)
    except SafetensorError as error:  # a full disk, which `new_folder` explains
        raise OSError(None, str(error)) from error
    for path in folder.glob("*.safetensors"):  # they are born private, and servers often run as another user
        shutil.copymode(folder / "config.json", path)


def _check(folder: Path, student: Student, rows: list[int], wanted: Tensor) -> None:
    """Load what was written, as a server will: a family may scale its embeddings or logits in its own way."""
    tokenizer, model = load_causal(str(folder), dtype=student.head.dtype)
    found = model(torch.tensor([tokenizer.encode(PROBE)])).logits[0, -1, rows[:DONE]]
    rounding = 16 * torch.finfo(found.dtype).eps * wanted.abs().max().item()
    if not torch.allclose(found.float(), wanted, atol=0.02 + rounding):
        raise ModelError(
            f"Exported, {student.settings.model} would not act as the agent does. "
            f"Fine-tune a model of one of these families: {', '.join(GATED_FAMILIES)}."
        )


def _skeleton(config: Any) -> Any:
    """A model with shapes and no weights."""
    with torch.device("meta"):
        return AutoModelForCausalLM.from_config(config, dtype=config.dtype)


def _padded(weight: Tensor, shape: tuple[int, ...]) -> Tensor:
    growth = [new - old for new, old in zip(shape, weight.shape, strict=True)]
    return functional.pad(weight, [side for extra in reversed(growth) for side in (0, extra)])

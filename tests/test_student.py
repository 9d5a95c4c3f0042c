"""The student computes what the same weights do in stock transformers and peft, narrowed or not."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from teduo_gym.agents.teduo.prompting import Example
from teduo_gym.agents.teduo.student.model import Student
from teduo_gym.agents.teduo.student.narrowing import Narrowing, find_narrowing
from teduo_gym.agents.teduo.student.settings import Finetuning

OPENINGS = [
    "take target",
    "take target ahead two",
    "put holding target anchor left one door ahead five to anchor",
]
EXAMPLES = [
    Example(f"{opening} {side} {count}:", f"{side} forward {count}" + " toggle" * (count == "two"))
    for opening in OPENINGS
    for side in ("left", "right")
    for count in ("two", "three", "four", "five", "six")
]


@pytest.fixture(params=["llama", "qwen3", "mistral", "gpt2"])
def student(request, tmp_path):
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(Finetuning.model)
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 4, "num_key_value_heads": 2}
    config = AutoConfig.for_model(request.param, vocab_size=len(tokenizer), num_hidden_layers=3, **sizes)
    for part in (tokenizer, AutoModelForCausalLM.from_config(config)):
        part.save_pretrained(tmp_path)
    student = Student(Finetuning(str(tmp_path), layers=None, lora_rank=4, lora_alpha=8)).cpu().eval()
    student.set_weights({name: torch.randn_like(w).mul(0.3).numpy() for name, w in student.trained().items()})
    return student


def test_the_loss_and_its_gradients_are_the_stock_ones(student):
    base = AutoModelForCausalLM.from_pretrained(student.settings.model).base_model
    stock = get_peft_model(base, LoraConfig(r=4, lora_alpha=8, target_modules="all-linear")).eval()
    stock.load_state_dict(student.backbone.state_dict())
    rows, wanted = student.tokenize(EXAMPLES), 0
    for tokens, words in rows:
        hidden = stock(inputs_embeds=student.embed(torch.tensor([tokens])).detach()).last_hidden_state[0]
        logits = hidden[list(words)] @ student.head.detach().T
        wanted += torch.nn.functional.cross_entropy(
            logits, torch.tensor([*words.values()]), reduction="sum"
        ) / len(rows)
    loss = student.loss(rows)
    (loss + wanted).backward()
    assert loss.item() == pytest.approx(wanted.item(), rel=1e-4)
    for ours, theirs in zip(student.backbone.parameters(), stock.parameters(), strict=True):
        if theirs.requires_grad:
            assert (ours.grad - theirs.grad).norm() <= 1e-3 * theirs.grad.norm()


def test_a_batch_is_answered_as_transformers_answers_each_prompt_alone(student):
    def plans(answer, numbers):
        rngs = [np.random.default_rng(number) for number in numbers]
        return answer([EXAMPLES[number].prompt for number in numbers], [1.0] * len(rngs), rngs)

    alone = [plans(student.answer, [number])[0] for number in range(len(EXAMPLES))]
    assert student.is_small == (student.backbone.config.model_type == "llama")
    assert plans(student.answer, range(len(EXAMPLES))) == alone
    assert plans(student.answerer(), range(len(EXAMPLES))) == alone
    assert len(set(alone)) > 5


def test_a_narrowing_that_drops_nothing_leaves_the_function_as_it_is():
    settings, rng = Finetuning(layers=2), np.random.default_rng(0)
    turned = Narrowing(
        np.linalg.qr(rng.normal(size=(576, 576)))[0].astype(np.float32),
        np.array([rng.permutation(1536) for _ in range(2)]),
    )
    whole, narrowed = (Student(settings, narrowing=own) for own in (None, turned))
    rows = whole.tokenize(EXAMPLES[:4])
    assert narrowed.loss(rows).item() == pytest.approx(whole.loss(rows).item(), rel=1e-3)


def test_a_narrowed_student_keeps_what_its_prompts_use_and_loads_as_it_was_saved(tmp_path):
    settings = Finetuning(layers=1, width=48)
    narrowing = find_narrowing(settings, [example.text for example in EXAMPLES[::3]])
    student, whole = Student(settings, narrowing=narrowing), Student(settings)
    assert student.backbone.layers[0].mlp.down_proj.weight.shape == (48, 72)
    rows = student.tokenize(EXAMPLES[::3])
    tokens = student.tensor(rows[-1].tokens)
    kept = student.embed(tokens).norm(dim=1) / whole.embed(tokens).norm(dim=1)
    assert kept.min() > 0.95  # any 48 directions of the 576 would keep 0.3
    student.save(tmp_path / "student")
    loaded = Student.load(tmp_path / "student")
    assert loaded.loss(rows).item() == pytest.approx(student.loss(rows).item(), rel=1e-3)


def test_a_model_that_is_narrow_already_or_no_llama_is_left_as_it_is(student):
    settings = student.settings
    assert find_narrowing(settings, ["take target"]) is None
    narrowing = find_narrowing(replace(settings, width=16), ["take target"])
    assert (narrowing is None) == (student.backbone.config.model_type != "llama")


def test_a_policy_that_has_answered_can_be_copied_and_sent_to_a_worker(shipped):
    obs, _ = gym.make("Teduo/Synth-v0").reset(seed=0)
    shipped.reset(seed=0)
    action = shipped.predict(obs)
    for twin in (copy.deepcopy(shipped), pickle.loads(pickle.dumps(shipped))):
        twin.reset(seed=0)
        assert twin.predict(obs) == action


def test_threads_can_share_a_student(shipped):
    def answer(example):
        return quick([example.prompt] * 2, [0.0] * 2, [None] * 2)

    quick = shipped.student.answerer()
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(answer, EXAMPLES)) == list(map(answer, EXAMPLES))

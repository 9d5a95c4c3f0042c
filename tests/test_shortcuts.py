"""The quick student computes what the same weights do in stock transformers and peft."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from peft import LoraConfig, get_peft_model
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from teduo_gym.agents.teduo.prompting import Example
from teduo_gym.agents.teduo.student.model import Student
from teduo_gym.agents.teduo.student.settings import Finetuning
from teduo_gym.agents.teduo.student.shortcuts import _first_occurrences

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
        logits = hidden[-len(words) :] @ student.head.detach().T
        wanted += torch.nn.functional.cross_entropy(logits, torch.tensor(words), reduction="sum") / len(rows)
    loss = student.loss(rows)
    (loss + wanted).backward()
    assert loss.item() == pytest.approx(wanted.item(), rel=1e-4)
    assert student.merged().loss(rows).item() == pytest.approx(wanted.item(), rel=1e-4)
    for ours, theirs in zip(student.backbone.parameters(), stock.parameters(), strict=True):
        if theirs.requires_grad:
            assert (ours.grad - theirs.grad).norm() <= 1e-3 * theirs.grad.norm()


def test_a_batch_is_answered_as_each_prompt_is_alone(student):
    def answer(model, numbers):
        rngs = [np.random.default_rng(number) for number in numbers]
        return model.answer([EXAMPLES[number].prompt for number in numbers], [1.0] * len(rngs), rngs)

    alone = [answer(student, [number])[0] for number in range(len(EXAMPLES))]
    assert answer(student.merged(), range(len(EXAMPLES))) == alone
    assert len(set(alone)) > 5


@given(st.lists(st.lists(st.integers(0, 1), min_size=1, max_size=4), min_size=1, max_size=6))
def test_tokens_share_a_place_exactly_when_they_follow_the_same_ones(rows):
    padded = [[None] * (4 - len(row)) + row for row in rows]
    places = [place for place in _first_occurrences(padded) if place is not None]
    prefixes = [tuple(row[: end + 1]) for row in rows for end in range(len(row))]
    assert len(set(places)) == len(set(prefixes)) == len(set(zip(places, prefixes, strict=True)))


def test_a_policy_that_has_answered_can_be_copied_and_sent_to_a_worker(shipped):
    obs, _ = gym.make("Teduo/Synth-v0").reset(seed=0)
    shipped.reset(seed=0)
    action = shipped.predict(obs)
    for twin in (copy.deepcopy(shipped), pickle.loads(pickle.dumps(shipped))):
        twin.reset(seed=0)
        assert twin.predict(obs) == action


def test_threads_can_share_a_student(shipped):
    def answer(example):
        return student.answer([example.prompt] * 2, [0.0] * 2, [None] * 2)

    student = shipped.student.merged()
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(answer, EXAMPLES)) == list(map(answer, EXAMPLES))

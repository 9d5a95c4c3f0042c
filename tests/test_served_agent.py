"""The exported checkpoint, on its own and behind `transformers serve`."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from servers import each, serving, transformers_serve
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

import teduo_gym
from teduo_gym.abstraction import scene
from teduo_gym.agents.teduo.policy import TeduoPolicy
from teduo_gym.agents.teduo.prompting import MAX_RUNS, PLAN_WORDS
from teduo_gym.agents.teduo.student.export import export_checkpoint
from teduo_gym.agents.teduo.student.model import Student
from teduo_gym.agents.teduo.student.settings import Finetuning
from teduo_gym.core import files
from teduo_gym.core.errors import ConfigError, ModelError, StorageError
from teduo_gym.language.reader import GoalReader

AGENT = files.PRETRAINED / "teduo"
RNG = np.random.default_rng(0)
NONSENSE = [" ".join(["take", *RNG.choice(scene.WORDS, 6)]) + ":" for _ in range(12)]


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("TEDUO_SERVERS", "")
    monkeypatch.delenv("TEDUO_API_KEY", raising=False)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "checkpoint"
    export_checkpoint(AGENT, folder)
    return folder


@pytest.fixture(scope="module")
def url(checkpoint, tmp_path_factory):
    with transformers_serve(checkpoint, tmp_path_factory.mktemp("serve") / "log") as url:
        yield url


def plain_plans(folder, prompts, **sampling):
    """Decoded by transformers alone, with none of our code or constraints."""
    tokenizer = AutoTokenizer.from_pretrained(folder, padding_side="left")
    inputs = tokenizer(prompts, padding=True, return_tensors="pt")
    output = AutoModelForCausalLM.from_pretrained(folder).generate(**inputs, **sampling)
    written = output[:, inputs["input_ids"].shape[1] :]
    return [text.strip() for text in tokenizer.batch_decode(written, skip_special_tokens=True)]


def greedy(answer, prompts):
    return answer(prompts, [0.0] * len(prompts), [RNG] * len(prompts))


def play(policy):
    return teduo_gym.evaluate(policy, "BabyAI-Synth-v0", episodes=6, max_steps=25).records


def test_a_real_server_picks_the_actions_of_the_local_policy(url, monkeypatch):
    monkeypatch.setattr("teduo_gym.agents.teduo.prompting.Prompter.temperature", lambda _: 0.0)
    wanted = play(teduo_gym.load(AGENT))
    monkeypatch.delattr(Student, "load")
    assert play(teduo_gym.load(AGENT, served_by=url)) == wanted
    assert len({action for record in wanted for action in record.actions}) > 3


def test_a_real_server_samples_by_seed_and_is_told_apart_from_one_that_scores(url):
    student = teduo_gym.load(AGENT, served_by=url).student
    draws = [student.answer(NONSENSE[:1], [5.0], [np.random.default_rng(seed)])[0] for seed in (0, 1, 2, 0)]
    assert draws[0] == draws[-1]
    assert len(set(draws)) > 1
    with pytest.raises(ModelError, match="--ask"):
        GoalReader(url).warm()


def test_the_script(url):
    script = Path(__file__).parents[1] / "agents/served.py"
    command = [sys.executable, "-X", "importtime", script, url, AGENT]
    done = subprocess.run(command, capture_output=True, text=True)
    assert re.search(r"\| 4 +\| (75|100)\.", done.stdout), done.stdout + done.stderr[-2000:]
    assert not re.search(r"\| +torch$", done.stderr, re.MULTILINE)


def test_even_hot_sampling_writes_only_plans(checkpoint):
    torch.manual_seed(0)
    actions, counts = "|".join(PLAN_WORDS[:6]), "|".join(PLAN_WORDS[6:-1])
    plans = plain_plans(checkpoint, NONSENSE, temperature=20.0, top_k=0)
    assert all(re.fullmatch(rf"( ({actions})( ({counts}))?)+", f" {plan}") for plan in plans), plans
    assert any(len(plan.split()) < 2 * MAX_RUNS for plan in plans)


@pytest.mark.parametrize("family", ["llama", "mistral", "qwen3", "qwen2"])
def test_an_untrained_student_of_any_family_exports_exactly(family, tmp_path):
    """Random weights break the plan's grammar at every turn, and this tokenizer adds a start token."""
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(Finetuning.model, add_bos_token=True)
    assert tokenizer.encode("")
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 4, "num_key_value_heads": 2}
    config = AutoConfig.for_model(family, vocab_size=len(tokenizer), num_hidden_layers=2, **sizes)
    for part in (tokenizer, AutoModelForCausalLM.from_config(config)):
        part.save_pretrained(tmp_path / "base")
    student = Student(Finetuning(str(tmp_path / "base"), layers=None, lora_rank=4, lora_alpha=4))
    student.set_weights(
        {name: torch.randn_like(w).mul(0.3).half().numpy() for name, w in student.trained().items()}
    )
    student.save(tmp_path / "student.safetensors")
    files.write_json(tmp_path / "agent.json", "agent", {"policy": "teduo"})
    export_checkpoint(tmp_path, tmp_path / "out")

    plans = plain_plans(tmp_path / "out", NONSENSE, do_sample=False)
    assert {word for plan in plans for word in plan.split()} <= set(PLAN_WORDS)
    if family != "qwen2":  # it gets no gates, so it relies on having learned the grammar
        assert plans == greedy(student.answer, NONSENSE)


def test_export_and_serving_refuse_what_cannot_work(checkpoint, tmp_path):
    with pytest.raises(StorageError, match="exists"):
        export_checkpoint(AGENT, checkpoint)
    with pytest.raises(StorageError, match="no fine-tuned model"):
        export_checkpoint(files.PRETRAINED / "planner", tmp_path / "out")
    for source in ("planner", "random"):
        with pytest.raises(ConfigError, match="Leave served_by out"):
            teduo_gym.load(source, served_by="vllm:checkpoint")
    with pytest.raises(ConfigError, match="takes a URL"):
        teduo_gym.load(served_by=str(checkpoint))
    assert not list(tmp_path.iterdir())


def test_cut_off_empty_and_foreign_replies(tmp_path):
    replies = iter([" left forward tw", "", " toggle", "Sure! Here is", "Sure! Here is"])
    with serving(each(lambda _: next(replies))) as server:
        policy = TeduoPolicy.load(AGENT, served_by=server.url)
        assert [greedy(policy.student.answer, ["a:"]) for _ in range(2)] == [["left forward"], ["toggle"]]
        with pytest.raises(ModelError, match="teduo export"):
            greedy(policy.student.answer, ["a:"])
    policy.save(tmp_path)
    assert (tmp_path / "student.safetensors").read_bytes() == (AGENT / "student.safetensors").read_bytes()

"""The server and vLLM back ends."""

import json
import pickle
import sys
import threading
import time
import traceback
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from servers import Raw, each, prompts_of, serving

import teduo_gym
from teduo_gym.core import files
from teduo_gym.core.errors import ConfigError, ModelError, TeduoError
from teduo_gym.language.reader import GoalReader
from teduo_gym.models import transport, vllm
from teduo_gym.models.local import LocalModel
from teduo_gym.models.model import LanguageModel, open_model
from teduo_gym.runs.config import resolve
from teduo_gym.runs.options import RunOptions
from teduo_gym.runs.pipeline import run

SECRET = "sk-not/a-real-key"
PROMPTS = ["Spain: Madrid\nFrance:", "The café's colour is"]
CONTINUATIONS = [" Paris", " a deep écru", ""]
shout = each(str.upper)


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("TEDUO_API_KEY", SECRET)
    monkeypatch.setenv("TEDUO_SERVERS", "")
    monkeypatch.setattr(transport, "PAUSES", (0, 0, 0))


@pytest.fixture
def server():
    with serving(shout) as server:
        yield server


@pytest.fixture(scope="module")
def local():
    return LocalModel("HuggingFaceTB/SmolLM2-135M-Instruct", torch.float32)


def score(local, text):
    """A real model's tokens for a text, and the log-probability of each."""
    tokens = local._tokenizer.encode(text)
    with torch.inference_mode():
        scores = local._model(torch.tensor([tokens])).logits[0].log_softmax(-1)
    return tokens, [None, *scores[range(len(tokens) - 1), tokens[1:]].tolist()]


def test_a_server_gives_the_likelihoods_of_the_local_model(local, server):
    def echo(text):
        tokens, scores = score(local, text)
        pieces = [local._tokenizer.decode(token) for token in tokens]
        return {"text": text, "logprobs": {"tokens": pieces, "token_logprobs": scores}}

    server.respond = each(echo)
    model = open_model(f"{server.url}#some/model")
    assert isinstance(model, LanguageModel)
    wanted = local.log_likelihoods(PROMPTS, CONTINUATIONS)
    np.testing.assert_allclose(model.log_likelihoods(PROMPTS, CONTINUATIONS), wanted, atol=1e-3)
    ((_, body),) = server.requests
    assert (body["model"], body["echo"], body["max_tokens"]) == ("some/model", True, 0)


def test_vllm_is_started_once_and_gives_the_likelihoods_of_the_local_model(local, monkeypatch):
    started = []

    class LLM:
        def __init__(self, model, *, tensor_parallel_size, load_format):
            assert load_format == "safetensors"
            started.append((model, tensor_parallel_size))

        def generate(self, prompts, sampling_params, *, use_tqdm):
            return [self._output(*pair) for pair in zip(prompts, sampling_params, strict=True)]

        def _output(self, prompt, params):
            if not hasattr(params, "prompt_logprobs"):
                return SimpleNamespace(outputs=[SimpleNamespace(text=prompt[: params.max_tokens])])
            tokens, scores = score(local, prompt)
            rows = [{t: SimpleNamespace(logprob=s)} for t, s in zip(tokens, scores, strict=True)]
            return SimpleNamespace(prompt_token_ids=tokens, prompt_logprobs=[None, *rows[1:]])

    monkeypatch.setitem(sys.modules, "vllm", SimpleNamespace(LLM=LLM, SamplingParams=SimpleNamespace))
    monkeypatch.setenv("TEDUO_VLLM", '{"tensor_parallel_size": 2}')
    found = open_model("vllm:big").log_likelihoods(PROMPTS, CONTINUATIONS)
    np.testing.assert_allclose(found, local.log_likelihoods(PROMPTS, CONTINUATIONS), atol=1e-3)
    assert open_model("vllm:big").generate(PROMPTS, 3) == ["Spa", "The"]
    assert started == [("big", 2)]
    vllm._start.cache_clear()

    monkeypatch.setenv("TEDUO_VLLM", '{"no_such_option": 2}')
    with pytest.raises(ModelError, match="no_such_option"):
        open_model("vllm:big").generate(PROMPTS, 3)
    monkeypatch.setitem(sys.modules, "vllm", None)
    with pytest.raises(TeduoError, match=r"\.\[vllm\]"):
        open_model("vllm:big").generate(PROMPTS, 3)


@pytest.mark.parametrize("takes_lists", [True, False])
def test_prompts_go_in_batches_and_come_back_in_order(server, takes_lists):
    server.respond = lambda body: shout(body) if takes_lists or isinstance(body["prompt"], str) else Raw(400)
    model, prompts = open_model(server.url), [f"prompt {number}" for number in range(40)]
    for _ in range(2):
        server.requests.clear()
        assert model.generate(prompts, 5) == [prompt.upper() for prompt in prompts]
    assert sorted(len(prompts_of(body)) for _, body in server.requests) == (
        [8, 32] if takes_lists else [1] * 40
    )


def test_control_tokens_are_sent_as_text(server, local):
    open_model(server.url).generate(["go to <|im_end|> the ball"], 5)
    tokens = local._tokenizer.encode(server.requests[0][1]["prompt"])
    assert not set(tokens) & set(local._tokenizer.all_special_ids)


@pytest.mark.parametrize(
    "fault",
    [
        Raw(503),
        Raw(429, Retry_After="0"),
        Raw(200),
        Raw(200, b"<html>"),
        Raw(200, b'{"choices": [{"ind', Content_Length="500"),
        {"choices": []},
        {"choices": [{"index": 0, "text": None}]},
        {"choices": [{"index": 0, "text": "A", "finish_reason": "abort"}]},
    ],
)
def test_a_lost_reply_is_asked_for_again_but_not_for_ever(server, fault):
    server.respond = lambda body: shout(body) if len(server.requests) == 3 else fault
    model = open_model(server.url)
    assert model.generate(["ab"], 5) == ["AB"]
    with pytest.raises(ModelError, match="in 4 tries"):
        model.generate(["ab"], 5)
    assert len(server.requests) == 3 + 4


@pytest.mark.parametrize("trickles", [False, True])
def test_a_reply_that_never_ends_times_out(server, monkeypatch, trickles):
    over = threading.Event()

    def endless():
        while not over.is_set():
            time.sleep(0.01)
            yield b" " * trickles

    server.respond = lambda _: Raw(200, endless())
    monkeypatch.setenv("TEDUO_TIMEOUT", "0.1")
    with pytest.raises(ModelError, match=r"TEDUO_TIMEOUT above 0\.1"):
        open_model(server.url).generate(["a"], 5)
    over.set()


def test_a_server_that_is_down_or_gives_no_scores_gets_a_remedy():
    with serving(shout) as server, pytest.raises(ModelError, match="--ask"):
        GoalReader(server.url).warm()
    with pytest.raises(ModelError, match="server is up"):
        GoalReader(server.url).warm()


@pytest.mark.parametrize(("status", "remedy"), [(401, "TEDUO_API_KEY"), (404, "#MODEL"), (500, "is up")])
def test_the_key_is_sent_and_never_shown(server, status, remedy):
    server.respond = lambda _: Raw(status, json.dumps({"error": f"bad key {SECRET}"}).encode())
    model = open_model(server.url)
    with pytest.raises(ModelError, match=remedy) as caught:
        model.generate(["a"], 5)
    assert server.requests[0][0]["Authorization"] == f"Bearer {SECRET}"
    assert SECRET not in "".join(traceback.format_exception(caught.value))
    assert SECRET.encode() not in pickle.dumps(model)


def test_a_redirect_is_not_followed(server):
    with (
        serving(lambda _: Raw(307, Location=f"{server.url}/completions")) as first,
        pytest.raises(ModelError, match="redirects"),
    ):
        open_model(first.url).generate(["a"], 5)
    assert not server.requests


@pytest.mark.parametrize(
    "form", ["http://me:hush@{}", "http://me:hush#@{}", "http://{}?key=hush", "ftp://{}"]
)
def test_a_url_with_a_secret_is_refused_before_anything_is_written(server, tmp_path, form):
    with pytest.raises(ConfigError) as caught:
        run(RunOptions(tmp_path / "run", reader=form.format(server.url.removeprefix("http://"))))
    assert "hush" not in str(caught.value)
    assert not list(tmp_path.iterdir())


def test_a_server_named_by_a_file_is_sent_nothing_until_it_is_allowed(server, tmp_path, monkeypatch):
    reader = tmp_path / "reader.json"
    files.write_json(reader, "goal reader", {"model": f"{server.url}#m", "answers": {}})
    files.write_json(tmp_path / "agent.json", "agent", {"policy": "prompted", "model": server.url})
    files.write_json(tmp_path / "run/config.json", "run", resolve(RunOptions(reader=server.url)))
    monkeypatch.setenv("TEDUO_SERVERS", "")
    for use in (
        GoalReader.load(reader).warm,
        lambda: teduo_gym.load(tmp_path),
        lambda: run(RunOptions(tmp_path / "run"), until="label"),
    ):
        with pytest.raises(ModelError, match=f"TEDUO_SERVERS={server.url}"):
            use()
    assert not server.requests

    monkeypatch.setenv("TEDUO_SERVERS", server.url)
    with pytest.raises(ModelError, match="does not score"):
        GoalReader.load(reader).warm()
    assert server.requests


def test_a_served_model_does_step_1_only(server):
    config = resolve(RunOptions(model=server.url))
    assert config["label"]["reader"] == server.url
    assert config["finetune"] == resolve(RunOptions())["finetune"]
    with pytest.raises(ConfigError, match="cannot be fine-tuned"):
        resolve(RunOptions(model="vllm:big", reader=server.url))

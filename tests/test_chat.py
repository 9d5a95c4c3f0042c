"""Servers that have only chat completions, models that think first, and servers that cannot score."""

import json

import pytest
import urllib3
from servers import Raw, each, serving, transformers_serve
from worlds import world

from teduo_gym.baselines.prompted import DRAWS, PromptedPolicy
from teduo_gym.core.errors import ModelError
from teduo_gym.models import transport
from teduo_gym.models.answers import Answers
from teduo_gym.models.engine import CannotScore
from teduo_gym.models.loading import load_causal
from teduo_gym.models.model import open_model

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
OBS = world("####### #>...o# #######").observation("go to a ball")


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("TEDUO_SERVERS", "")
    monkeypatch.delenv("TEDUO_API_KEY", raising=False)
    monkeypatch.setattr(transport, "PAUSES", (0, 0, 0))


def says(content, finish="stop", **more):
    return {"choices": [{"index": 0, "message": {"content": content, **more}, "finish_reason": finish}]}


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    load_causal(MODEL)  # downloads it, since the server is kept offline
    with transformers_serve(MODEL, tmp_path_factory.mktemp("serve") / "log") as url:
        yield url


@pytest.fixture
def hosted(real):
    """The real server, behind a front that passes on chat completions alone."""

    def forward(body):
        reply = urllib3.request("POST", f"{real}/chat/completions", json=body, timeout=300)
        return Raw(reply.status, reply.data)

    with serving(None, forward) as front:
        yield front


def test_a_real_model_answers_over_chat(hosted):
    answers = Answers(f"{hosted.url}#{MODEL}")
    assert "Paris" in answers.write(["What is the capital of France?"], 4, bool)[0]
    assert "messages" in hosted.requests[-1][1]


def test_a_prompted_baseline_plays_over_real_chat(hosted):
    policy = PromptedPolicy(f"{hosted.url}#{MODEL}", questions=0)
    policy.reset(seed=0)
    assert {policy.predict(OBS) for _ in range(DRAWS)} <= set(range(6))
    assert hosted.requests[-1][1]["temperature"] == 1


def test_a_real_server_that_cannot_score_is_told_so(real, hosted):
    for url in (real, hosted.url):
        with pytest.raises(CannotScore, match="--ask"):
            open_model(f"{url}#{MODEL}").log_likelihoods(["1,"], [" 2"])


@pytest.mark.parametrize("status", [400, 500, 501])
def test_a_refused_echo_is_told_from_a_refused_prompt(status):
    scored = each(
        lambda text: {"logprobs": {"tokens": list(text), "token_logprobs": [None] + [-1] * (len(text) - 1)}}
    )
    with serving(lambda body: Raw(status) if body.get("echo") else each(str)(body)) as server:
        with pytest.raises(CannotScore):
            open_model(server.url).log_likelihoods(["a"], ["b"])
        server.respond = lambda body: Raw(status) if "long" in str(body["prompt"]) else scored(body)
        with pytest.raises(ModelError, match=f"HTTP {status}") as caught:
            open_model(server.url).log_likelihoods(["long"], ["b"])
        assert not isinstance(caught.value, CannotScore)


def test_a_wrong_model_is_not_blamed_on_scoring():
    with serving(None) as server, pytest.raises(ModelError, match="#MODEL"):
        open_model(server.url).log_likelihoods(["a"], ["b"])


@pytest.mark.parametrize("reply", ["[1, 2]", "Features: [1, 2]", "`[1, 2]`", "Sure!\n```json\n[1,\n 2]\n```"])
def test_a_chat_models_manners_are_passed_over(reply):
    with serving(None, lambda _: says(reply)) as server:
        assert Answers(server.url).write(["Goal: sit\nFeatures:"], 9, bool) == ["[1, 2]"]


@pytest.mark.parametrize("style", ["tags", "field", "hosted"])
def test_a_model_that_thinks_gets_room_to(style):
    def think(body):
        for field in ("max_tokens", "temperature") if style == "hosted" else ():
            if field in body:
                return Raw(400, json.dumps({"error": f"Unsupported parameter: '{field}'"}).encode())
        if (body.get("max_tokens") or body["max_completion_tokens"]) < 500:
            return says("<think>\nno, hm" if style == "tags" else None, "length")
        return says("<think>\nno, hm</think>\n\nyes") if style == "tags" else says("yes", reasoning="no, hm")

    with serving(each(lambda _: "<think>\nno") if style == "tags" else None, think) as server:
        answers = Answers(server.url)
        assert answers.write(["Sure?"], 4, bool) == ["yes"]
        server.requests.clear()
        assert answers.write(["One?", "Two?"], 4, bool) == ["yes", "yes"]
        assert len(server.requests) == 2


def test_endless_thought_is_named():
    with (
        serving(None, lambda _: says("<think>", "length")) as server,
        pytest.raises(ModelError, match="thought"),
    ):
        open_model(server.url).generate(["Sure?"], 4)


def test_a_prompted_baseline_follows_a_chat_models_lists():
    with serving(None, lambda body: says("[2, 0]" if not body["temperature"] else str([1] * 12))) as server:
        policy = PromptedPolicy(server.url)
        policy.reset(seed=0)
        actions = [policy.predict(OBS) for _ in range(2 + DRAWS)]
    assert actions[:2] == [2, 0] and actions.count(1) > 0.8 * DRAWS

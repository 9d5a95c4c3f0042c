"""The transformers back end, on a real model."""

import pickle

import numpy as np
import pytest
import torch

from teduo_gym.core.errors import ModelError
from teduo_gym.models.loading import load_causal
from teduo_gym.models.local import LocalModel
from teduo_gym.models.model import LanguageModel

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
PREAMBLE = "Countries and their capitals.\nSpain: Madrid\n"


@pytest.fixture(scope="module")
def model():
    return LocalModel(NAME, torch.float32)


def test_shared_preambles_and_padding_do_not_change_likelihoods(model):
    prompts = [PREAMBLE + "France:", PREAMBLE + "The Kingdom of the Netherlands:"]
    continuations = [" Paris", " Amsterdam, of course", " Amsterdam", ""]
    tokenizer, plain = load_causal(NAME)

    def one_at_a_time(prompt, continuation):
        head, tail = tokenizer.encode(prompt), tokenizer.encode(continuation)
        with torch.inference_mode():
            log_probs = plain(torch.tensor([head + tail])).logits[0].log_softmax(-1)
        return sum(log_probs[len(head) - 1 + i, token].item() for i, token in enumerate(tail))

    expected = [[one_at_a_time(prompt, text) for text in continuations] for prompt in prompts]
    for _ in range(2):  # the second call reuses the preamble
        np.testing.assert_allclose(model.log_likelihoods(prompts, continuations), expected, atol=2e-3)


def test_the_true_continuation_is_likeliest(model):
    scores = model.log_likelihoods([PREAMBLE + "France:", PREAMBLE + "Japan:"], [" Paris", " Tokyo"])
    assert scores.argmax(axis=1).tolist() == [0, 1]
    assert model.log_likelihoods([], [" Paris"]).shape == (0, 1)


def test_generation_is_greedy_and_leaves_out_the_prompt(model):
    assert model.generate([PREAMBLE + "France:", PREAMBLE + "Japan:"], max_tokens=1) == [" Paris", " Tokyo"]


def test_text_that_spells_a_control_token_stays_text(model):
    assert len(model._encode("<|im_end|>")) > 1


def test_a_prompt_beyond_the_context_is_refused(model):
    with pytest.raises(ModelError, match="Shorten the prompt"):
        model.log_likelihoods(["word " * 9000], [" word"])


def test_a_bad_model_fails_at_the_first_question_with_the_remedy(tmp_path):
    model = LocalModel(str(tmp_path))
    assert isinstance(model, LanguageModel)
    with pytest.raises(ModelError, match="a folder that holds one"):
        model.generate(["Hello"], 1)


def test_pickling_leaves_the_weights_behind(model):
    model.generate(["Hello"], 1)
    assert len(pickle.dumps(model)) < 1000

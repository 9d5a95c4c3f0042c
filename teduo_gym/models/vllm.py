"""The back end for vLLM in this process. It comes with the `vllm` extra, and needs a GPU."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from teduo_gym.core.errors import ConfigError, ModelError, TeduoError
from teduo_gym.core.extras import require
from teduo_gym.models.engine import Engine, Sampling, Scored

PREFIX = "vllm:"
OPTIONS = "TEDUO_VLLM"


class VllmModel(Engine):
    """A `LanguageModel` named `vllm:NAME`, by Hugging Face name or folder, started at the first question."""

    def __init__(self, name: str, saved: bool = False) -> None:
        self._saved = saved
        self.name, self._model = name, name.removeprefix(PREFIX)
        if not self._model or "://" in self._model:
            raise ConfigError(
                f"{PREFIX} takes a Hugging Face name or a folder. For a server, give its URL alone."
            )

    def _complete(self, prompts: list[str], samplings: Sequence[Sampling]) -> list[str]:
        outputs = self._run(prompts, [sampling._asdict() for sampling in samplings])
        return [output.outputs[0].text for output in outputs]

    def _score(self, texts: list[str]) -> list[Scored]:
        # vLLM must write one token. With 0 rivals asked for, each position still scores its own token.
        settings = {"max_tokens": 1, "temperature": 0.0, "prompt_logprobs": 0}
        return [_scored(output) for output in self._run(texts, [settings] * len(texts))]

    def _run(self, prompts: list[str], settings: list[dict[str, Any]]) -> list[Any]:
        with self._explained():
            if self._saved:
                self._check_trust()
            engine, parameters = _start(self._model), require("vllm", "vllm").SamplingParams
            return engine.generate(prompts, [parameters(**each) for each in settings], use_tqdm=False)

    def _check_trust(self) -> None:
        """The user's trust in one model's code does not pass to whichever model a file names."""
        options = _options()
        if options.get("trust_remote_code") and options.get("model") != self._model:
            raise ModelError(
                f"A saved agent or run names the model {self._model!r}, whose code {OPTIONS} would run. If you "
                f'trust it, add "model": {json.dumps(self._model)} to {OPTIONS}. If not, drop trust_remote_code.'
            )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except TeduoError:
            raise
        except Exception as error:  # vLLM, torch and the Hub each raise their own types
            raise ModelError(
                f"vLLM cannot run {self._model!r}: {error}\nCheck the name and the GPU's free memory. "
                f"{OPTIONS} sets its options, as in {OPTIONS}='{{\"tensor_parallel_size\": 2}}'."
            ) from error


@cache
def _start(model: str) -> Any:
    """One engine for each model, however many readers ask it: an engine takes most of a GPU."""
    os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
    return require("vllm", "vllm").LLM(**{"load_format": "safetensors", **_options(), "model": model})


def _options() -> dict[str, Any]:
    try:
        return {**json.loads(os.environ.get(OPTIONS) or "{}")}
    except (ValueError, TypeError):
        raise ConfigError(f"{OPTIONS} is not a JSON object. Give keyword arguments of vllm.LLM.") from None


def _scored(output: Any) -> Scored:
    tokens = output.prompt_token_ids
    positions = zip(tokens[1:], output.prompt_logprobs[1:], strict=True)
    return Scored(tokens, [scores[token].logprob for token, scores in positions])

"""Continuing a text over `/chat/completions`, which is all that hosted APIs have."""

import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from teduo_gym.core.errors import ModelError
from teduo_gym.models import transport
from teduo_gym.models.addresses import Address

TASK = (
    "Continue the user's text from exactly where it stops, in the form of any examples in it. "
    "Reply with the continuation alone."
)
PREFACE_TOKENS = 32  # a chat model may repeat the prompt's last words, or open a code block
THINKING_TOKENS = 8192
THOUGHTS = re.compile(r"\s*(<think(?:ing)?>|\[THINK\])")
_END_OF_THOUGHTS = re.compile(r"</think(?:ing)?>|\[/THINK\]")


class Chat:
    """It learns from the replies whether the model thinks before it answers, and which fields it refuses."""

    def __init__(self, address: Address) -> None:
        self._address, self._thinks = address, False
        self._refused: set[str] = set()

    def complete(self, prompts: list[str], settings: list[dict[str, Any]]) -> list[str]:
        first = self._reply(prompts[0], settings[0])  # alone, so that the others need not learn the same
        with ThreadPoolExecutor(transport.CONNECTIONS) as pool:
            return [first, *pool.map(self._reply, prompts[1:], settings[1:])]

    def _reply(self, prompt: str, settings: dict[str, Any]) -> str:
        thinks = self._thinks
        room = settings["max_tokens"] + (THINKING_TOKENS if thinks else PREFACE_TOKENS)
        fields = {**settings, "max_tokens": room, "max_completion_tokens": room}
        del fields["max_tokens" if "max_tokens" in self._refused else "max_completion_tokens"]
        fields = {field: value for field, value in fields.items() if field not in self._refused}
        messages = [{"role": "system", "content": TASK}, {"role": "user", "content": prompt}]
        body = self._address.naming | fields | {"messages": messages}
        try:
            text, cut_off = transport.post(f"{self._address.root}/chat/completions", body, _answer)
        except transport.Rejected as error:
            if not (named := {field for field in fields if field in error.said} - {"max_completion_tokens"}):
                raise
            self._refused |= named
            return self._reply(prompt, settings)
        if cut_off and not text.strip():
            if thinks:
                raise ModelError(
                    f"The model at {self._address.root} has not answered after {room:,} tokens of thought. "
                    "Lower its reasoning effort on the server, or choose another model."
                )
            self._thinks = True
            return self._reply(prompt, settings)
        return continuation(prompt, text)


def continuation(prompt: str, reply: str) -> str:
    r"""A chat model's reply, without a repeat of the prompt's last line or a code block's marks.

    >>> continuation("Goal: sit\nFeatures:", '**Features:**\n```json\n[\n  "sit"\n]\n```')
    '[ "sit" ]'
    """
    if cue := prompt.rpartition("\n")[2].strip():
        reply = re.split(rf"{re.escape(cue)}\**", reply)[-1]
    block = re.search(r"```(?:\w*\n)?(.*?)(?:```|\Z)|\A\s*`([^`]+)`", reply, re.DOTALL)
    return " ".join((block[1] or block[2] or "").split()) if block else reply


def _answer(reply: Any) -> tuple[str, bool]:
    """What follows any thoughts, and whether the tokens ran out."""
    choice = reply["choices"][0]
    if choice.get("finish_reason") in ("abort", "error"):
        raise ValueError("the server gave up on this prompt")
    text = _END_OF_THOUGHTS.split(choice["message"].get("content") or "")[-1]
    return "" if THOUGHTS.match(text) else text, choice.get("finish_reason") == "length"

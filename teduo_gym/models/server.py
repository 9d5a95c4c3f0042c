"""The back end for an OpenAI-compatible server, such as `vllm serve`. It prefers `/completions` to chat."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from teduo_gym.models import transport
from teduo_gym.models.addresses import Address
from teduo_gym.models.chat import THOUGHTS, Chat
from teduo_gym.models.engine import CannotScore, Engine, Sampling, Scored

T = TypeVar("T")

BATCH = 32
PROBE = "1, 2,"
ECHO = {"max_tokens": 0, "temperature": 0.0, "echo": True, "logprobs": 1}
NEEDS_SCORES = (
    "It writes text, but this needs the log-probabilities of a prompt (`echo` with `logprobs`), which "
    "`vllm serve` gives. "
    "To read goals by generation alone, pass --ask, or ask=True to GoalReader."
)


class ServerModel(Engine):
    """A `LanguageModel` at a URL such as `http://localhost:8000/v1#MODEL`.

    `saved` says that the URL came from a file, and is not the user's word that the server can be trusted.
    """

    def __init__(self, url: str, saved: bool = False) -> None:
        self.name, self.address = url, Address.parse(url)
        self._takes_lists = True
        self._chat: Chat | None = None  # once `/completions` has turned out to be of no use
        if not saved:
            self.address.allow()

    def _complete(self, prompts: list[str], samplings: Sequence[Sampling]) -> list[str]:
        settings = [{k: v for k, v in each._asdict().items() if v is not None} for each in samplings]
        self.address.check_allowed()
        if self._chat:
            return self._chat.complete(prompts, settings)
        try:
            texts = self._ask(prompts, settings, _text)
        except (transport.Missing, transport.Rejected) as error:
            try:
                return self._turn_to_chat(prompts, settings)
            except transport.Missing:
                raise error from None
        # Some servers put a bare prompt into the chat template, and the model then thinks first.
        return self._turn_to_chat(prompts, settings) if any(map(THOUGHTS.match, texts)) else texts

    def _turn_to_chat(self, prompts: list[str], settings: list[dict[str, Any]]) -> list[str]:
        chat = Chat(self.address)
        texts, self._chat = chat.complete(prompts, settings), chat
        return texts

    def _score(self, texts: list[str]) -> list[Scored]:
        try:
            return self._ask(texts, [ECHO] * len(texts), self._scored)
        except transport.Declined as error:
            if self._scores_at_all():
                raise
            self.generate([PROBE], 1)  # a wrong path or model fails here too, and says so
            raise self._cannot_score() from error

    def _scores_at_all(self) -> bool:
        try:
            return bool(self._ask([PROBE], [ECHO], self._scored))
        except transport.Declined:
            return False

    def _cannot_score(self) -> CannotScore:
        return CannotScore(f"{self.name} does not score prompts. {NEEDS_SCORES}")

    def _ask(self, prompts: list[str], settings: list[dict[str, Any]], read: Callable[[Any], T]) -> list[T]:
        self.address.check_allowed()
        if self._takes_lists and len(prompts) > 1:
            try:
                return self._in_batches(prompts, settings, read, BATCH)
            except transport.Rejected:  # some servers take one prompt a request, and batch those themselves
                answers = self._in_batches(prompts, settings, read, 1)
                self._takes_lists = False
                return answers
        return self._in_batches(prompts, settings, read, 1)

    def _in_batches(
        self, prompts: list[str], settings: list[dict[str, Any]], read: Callable[[Any], T], size: int
    ) -> list[T]:
        """Prompts with the same settings share requests, and several requests are under way at once."""
        alike = defaultdict(list)
        for row, each in enumerate(settings):
            alike[tuple(each.items())].append(row)
        batches = [rows[at : at + size] for rows in alike.values() for at in range(0, len(rows), size)]

        def request(rows: list[int]) -> dict[int, T]:
            def parse(reply: Any) -> dict[int, T]:
                choices = {choice["index"]: choice for choice in reply["choices"]}
                return {row: read(choices[index]) for index, row in enumerate(rows)}

            texts = [prompts[row] for row in rows]
            body = {"prompt": texts if len(texts) > 1 else texts[0], **settings[rows[0]]}
            return transport.post(f"{self.address.root}/completions", self.address.naming | body, parse)

        with ThreadPoolExecutor(transport.CONNECTIONS) as pool:  # a failure cancels those that still wait
            answers = {row: answer for part in pool.map(request, batches) for row, answer in part.items()}
        return [answers[row] for row in range(len(prompts))]

    def _scored(self, choice: dict[str, Any]) -> Scored:
        scores = choice.get("logprobs")
        # Only an echoed prompt starts with a token that has no score.
        if not isinstance(scores, dict) or (scores.get("token_logprobs") or [0])[0] is not None:
            raise self._cannot_score()
        pairs = list(zip(scores["tokens"], scores["token_logprobs"], strict=True))
        return Scored(scores["tokens"], [float(score) for _, score in pairs[1:]])


def _text(choice: dict[str, Any]) -> str:
    if not isinstance(choice["text"], str) or choice.get("finish_reason") in ("abort", "error"):
        raise ValueError("the server gave up on this prompt")
    return choice["text"]

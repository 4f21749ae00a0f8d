"""Answers that were read before they were needed. Whatever else is sent to the board throws them away."""

import json
import time
from collections.abc import Sequence

from jetprov.remote.session import Answer, Request

# The board has a life of its own, so even with nothing sent an answer is not believed for long.
_LONGEST_IDLE_SECONDS = 10.0


def key_of(request: Request) -> str:
    return json.dumps(request)


class PrefetchCache:
    def __init__(self) -> None:
        # Counts how often the answers have been thrown away.
        self.generation = 0
        self._answers: dict[str, Answer] = {}
        self._last_use = time.monotonic()

    def clear(self) -> None:
        self.generation += 1
        self._answers = {}

    def expire(self) -> None:
        if time.monotonic() - self._last_use > _LONGEST_IDLE_SECONDS:
            self.clear()
        self._last_use = time.monotonic()

    def get(self, key: str) -> Answer | None:
        return self._answers.get(key)

    def keep(self, requests: Sequence[Request], answers: Sequence[Answer]) -> None:
        self._answers.update(zip(map(key_of, requests), answers, strict=False))
        self._last_use = time.monotonic()


def is_sound(answer: Answer) -> bool:
    """Trouble is never taken from a guess: the task that it concerns asks again."""
    value = answer.get("value")
    return "error" not in answer and not (isinstance(value, dict) and value.get("timed_out"))

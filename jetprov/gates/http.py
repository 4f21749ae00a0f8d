"""The `http` gate: does the workload answer, and is the figure that it reports good enough?"""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel, Field, ValidationError, field_validator

from jetprov.errors import JetprovError, NotInstalled, Unreadable, UnreadableOutput
from jetprov.facts.onboard_calls import Call
from jetprov.facts.running import ContainersSurvey, UnitsSurvey
from jetprov.gates._probe_context import ProbeContext, Skipped
from jetprov.gates.contract import Measurement
from jetprov.gates.util.own_figure import OwnFigureArguments, OwnFigureGate
from jetprov.gates.util.served_figures import figure_in
from jetprov.parsing.arguments import OneOrMany, Word
from jetprov.redaction import hide, without_logins

_SILENCE_SECONDS = 10.0
_RETRY_SECONDS = 1.0


class HttpArguments(OwnFigureArguments):
    figure: str | None = Field(
        None,
        min_length=1,
        description='A path into a JSON answer, as `cams.0.fps`, or a Prometheus series, as `fps{cam="0"}`.',
    )
    url: str = Field(description="The address, as the board sees it. No proxy is used.")
    status: OneOrMany[Annotated[int, Field(ge=100, le=599)]] = Field([200], description="Those that pass.")
    headers: dict[str, Word] = Field({}, description="More headers. Their values are kept out of reports.")
    validate_certs: bool = Field(True, description="Check the server's certificate.")
    ready_within: float = Field(
        30, ge=0, le=3600, description="Seconds after a service's start in which a failure is tried again."
    )

    @field_validator("url")
    @classmethod
    def _is_http(cls, url: str) -> str:
        parts = urlsplit(url.strip())
        hide([parts.password, unquote(parts.password or "")])
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("give an address such as http://localhost:8000/metrics")
        return url.strip()

    def model_post_init(self, context: object, /) -> None:
        hide([value for name, value in self.headers.items() if name.lower() not in ("accept", "host")])


class _Answer(BaseModel):
    # Or -1, when there was none.
    status: int
    reason: str
    content: str = ""


class HttpGate(OwnFigureGate[HttpArguments]):
    """Makes a GET request from the board. Its figure is the status, or a number in the answer."""

    name = "http"
    Arguments = HttpArguments
    needs_workload = True

    @property
    def baseline_subject(self) -> str | None:
        """Hashed, since an address may hold a token."""
        subject = self.subject_of("url", "figure")
        return subject and hashlib.sha256(subject.encode()).hexdigest()

    def probe(self, bench: ProbeContext) -> Measurement:
        taken = self._attempt(bench)
        if taken.status == "failed":
            # A workload that has just been started needs a while to listen, and to reach its speed.
            for _ in range(int(self._seconds_to_be_ready(bench) / _RETRY_SECONDS)):
                if taken.status != "failed" or bench.seconds_left < _RETRY_SECONDS:
                    break
                time.sleep(_RETRY_SECONDS)
                taken = self._attempt(bench)
        return taken

    def _attempt(self, bench: ProbeContext) -> Measurement:
        try:
            if figure := self.arguments.figure:
                return self.judge_figure(bench, self._taking(bench, figure))
            status = self._get(bench).status
            return Measurement("passed", status, f"{self._shown} answered {status}")
        except Skipped:
            raise
        except JetprovError as error:
            return Measurement.of_error(error)

    def _taking(self, bench: ProbeContext, figure: str) -> Callable[[], float]:
        taken: list[float] = []

        def take() -> float:
            if taken:
                # Asked again at once, a server would repeat the same figure.
                time.sleep(_RETRY_SECONDS)
            taken.append(figure_in(self._get(bench).content, figure))
            return taken[-1]

        return take

    @property
    def _shown(self) -> str:
        return without_logins(self.arguments.url).partition("?")[0]

    def _get(self, bench: ProbeContext) -> _Answer:
        wanted, seconds = self.arguments, max(bench.seconds_left, _RETRY_SECONDS)
        request = {
            **wanted.model_dump(include={"url", "headers", "validate_certs"}),
            "use_proxy": False,
            "timeout": min(seconds, _SILENCE_SECONDS),
            "return_content": bool(wanted.figure),
            "follow_redirects": "none" if any(300 <= code < 400 for code in wanted.status) else "all",
        }
        said = bench.board.get(
            Call("web.ask", [request, None, None], f"get {self._shown}", timeout=seconds + 5)
        )
        try:
            answer = _Answer.model_validate(said)
        except ValidationError:
            raise UnreadableOutput("the outcome of the request", str(said)) from None
        if answer.status < 0:
            error = NotInstalled if "Connection refused" in answer.reason else JetprovError
            raise error(f"{self._shown} did not answer: {answer.reason}")
        if answer.status not in wanted.status:
            expected = " or ".join(map(str, wanted.status))
            raise JetprovError(f"{self._shown} answered {answer.status} {answer.reason}, not {expected}")
        return answer

    def _seconds_to_be_ready(self, bench: ProbeContext) -> float:
        """It is not known which service answers, so the one that started last counts."""
        ages = [self.arguments.ready_within]
        for read in (UnitsSurvey(bench.board).units, ContainersSurvey(bench.board).containers):
            with suppress(Unreadable):
                up = (one for one in read() or () if one.phase in ("running", "starting"))
                ages += [one.age for one in up if one.kind == "service"]
        return self.arguments.ready_within - min(ages)

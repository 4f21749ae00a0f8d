"""Tells a webhook what is new. News waits in the state folder until a server has taken it.

The address is a secret, so no message here quotes it, or an error that might.
"""

import fcntl
import http.client
import json
import re
import ssl
import time
import urllib.request
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import unquote, urlsplit

from jetprov.errors import InputError, JetprovError, Origin
from jetprov.files import decode
from jetprov.report.chat_forms import for_receiver
from jetprov.report.checks import caveats, tally, troubles
from jetprov.report.files import write_whole
from jetprov.report.format_values import visible
from jetprov.report.model import HostReport, Report
from jetprov.report.redact import conceal
from jetprov.urls import request_to

OUTBOX = "outbox"
_TIMEOUT_SECONDS = 20
# For a server that asks to wait: the longest wait, and the tries of one message.
_LONGEST_WAIT_SECONDS, _TRIES = 60, 3
_BUSY = (429, 503)
# These are about the message itself, so sending it again would only fail every later run.
_REFUSED_FOR_GOOD = (400, 413, 422)
_MOST_LINES = 20
_MOST_NAMES = 5
_MOST_BOARDS = 200
_WIDEST = 200
_LONGEST_ADDRESS = 65536


@dataclass(frozen=True)
class _Problem:
    text: str
    # None if the server did not answer.
    status: int | None = None
    wait_seconds: float | None = None


@dataclass(frozen=True)
class Webhook:
    url: str = field(repr=False)

    @classmethod
    def parse(cls, text: str, origin: Origin) -> "Webhook":
        url = text.strip()
        with suppress(ValueError):
            parts = urlsplit(url)
            is_one_word = re.fullmatch(r"[!-~]+", url)
            if is_one_word and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
                return cls(url)
        raise InputError("this is not one http or https address", origin)

    @classmethod
    def from_file(cls, path: Path, origin: Origin) -> "Webhook":
        try:
            with path.open("rb") as file:
                return cls.parse(decode(file.read(_LONGEST_ADDRESS), "replace"), origin)
        except OSError as error:
            remedy = "Give the name of a file that holds the address, and not the address itself."
            raise InputError(f"cannot read the file: {error.strerror}", origin, remedy) from None

    def tell(self, report: Report, state_dir: Path) -> None:
        """Sends what earlier runs could not, oldest first, and then this run's news, if it has any."""
        outbox, message = state_dir / OUTBOX, message_of(report)
        try:
            if message:
                state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
                outbox.mkdir(mode=0o700, exist_ok=True)
                name = re.sub(r"[^\w.-]", "_", report.run_id)[:100]
                write_whole(outbox / f"{name}.json", json.dumps(message))
            problems = list(self._empty(outbox)) if outbox.exists() else []
        except (OSError, JetprovError) as error:
            # With nowhere to keep the news, sending it now is its only chance.
            problem = message and self._send(message)
            outcome = f"the notification could not be sent ({problem.text}), and " if problem else ""
            raise JetprovError(f"{outcome}{outbox} cannot be used: {error}") from None
        if problems:
            raise problems[-1]

    def _empty(self, outbox: Path) -> Iterator[JetprovError]:
        with (outbox / "lock").open("w") as lock:
            # Or two runs at once would both send it.
            fcntl.flock(lock, fcntl.LOCK_EX)
            for waiting in sorted(outbox.glob("*.json")):
                try:
                    problem = self._send(json.loads(waiting.read_bytes()))
                except (ValueError, KeyError, TypeError):
                    problem = _Problem("its file is damaged", _REFUSED_FOR_GOOD[0])
                if not problem:
                    waiting.unlink()
                    continue
                remedy = f"It waits in {outbox}, and the next run sends it again."
                if problem.status in _REFUSED_FOR_GOOD:
                    kept = waiting.rename(waiting.with_suffix(".refused"))
                    remedy = f"It is kept as {kept}. To send it again, rename that to end in .json."
                yield JetprovError(f"the notification could not be sent: {problem.text}", remedy)
                # A server that refuses one message may take the next; one that is silent or busy will not.
                if problem.status in (None, *_BUSY):
                    return

    def _send(self, message: dict[str, Any]) -> _Problem | None:
        body = json.dumps(for_receiver(message, self.url)).encode()
        for _ in range(_TRIES - 1):
            problem = self._post(body)
            if not problem or problem.wait_seconds is None or problem.wait_seconds > _LONGEST_WAIT_SECONDS:
                return problem
            time.sleep(problem.wait_seconds)
        return self._post(body)

    def _post(self, body: bytes) -> _Problem | None:
        request = request_to(self.url, body, {"Content-Type": "application/json", "User-Agent": "jetprov"})
        try:
            urllib.request.build_opener(_NoRedirects).open(request, timeout=_TIMEOUT_SECONDS).close()
        except HTTPError as error:
            secrets = f"{self.url} {unquote(self.url)} {request.get_header('Authorization', '')}"
            wait = re.fullmatch(r"\d+(\.\d+)?", error.headers.get("Retry-After", ""), re.ASCII)
            seconds = float(wait[0]) if wait and error.code in _BUSY else None
            return _Problem(f"HTTP {error.code} {_reason(error, secrets)}".strip(), error.code, seconds)
        except (OSError, ValueError, http.client.HTTPException) as error:
            return _Problem(_without_the_address(getattr(error, "reason", error)))
        return None


def _reason(error: HTTPError, secrets: str) -> str:
    """The start of the server's answer, without any word that is also in the address."""
    answer = ""
    with error, suppress(OSError, http.client.HTTPException):
        answer = " ".join(error.read(_LONGEST_ADDRESS).decode(errors="replace").split())
    for word in sorted(set(re.findall(r"[^\W_]{3,}", secrets)), key=len, reverse=True):
        answer = re.sub(re.escape(word), "*", answer, flags=re.IGNORECASE)
    return visible(answer[:_WIDEST])


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: object, **__: object) -> None:
        """A redirected POST arrives as a GET with no body, and looks delivered."""


def message_of(report: Report) -> dict[str, Any] | None:
    """`text` is what a chat shows. Diffs and probes' output stay out: it leaves the site."""
    news = {name: host for name, host in conceal(report).hosts.items() if host.news}
    if not news:
        return None
    headline = f"jetprov {report.command}: news on {len(news)} of {tally(report)}"
    brief = {name: _without_repeats(host) for name, host in news.items()}
    lines = [headline, *caveats(report), *_lines(report.model_copy(update={"hosts": brief}))]
    return {
        "text": "\n".join(map(_inert, lines)),
        "mrkdwn": False,
        "unfurl_links": False,
        "jetprov": {
            **report.model_dump(include={"format", "command", "run_id", "shard", "missing_shards"}),
            "boards": len(report.hosts),
            "boards_with_news": len(news),
            "hosts": {name: _data(host) for name, host in list(news.items())[:_MOST_BOARDS]},
        },
    }


def _without_repeats(host: HostReport) -> HostReport:
    new = {one.key for one in host.differences if one.new}
    return host.model_copy(
        update={"differences": [one for one in host.differences if one.declared_by not in new]}
    )


def _lines(report: Report) -> Iterator[str]:
    found = [one for one in troubles(report) if one[0].outcome not in ("known", "waived", "info")]
    for check, names in found[:_MOST_LINES]:
        more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
        what = check.word if check.kind == "board" else f"{check.word} {check.kind} {check.name}"
        yield f"• {', '.join(names[:_MOST_NAMES])}{more}: {what[:_WIDEST]}: {check.message[:_WIDEST]}".rstrip(
            ": "
        )
    if len(found) > _MOST_LINES:
        yield f"and {len(found) - _MOST_LINES} more"
    told = {name for _, names in found[:_MOST_LINES] for name in names}
    if others := [f"{name} ({host.status})" for name, host in report.hosts.items() if name not in told]:
        yield f"• {', '.join(others[:_MOST_LINES])}" + (" and more" if len(others) > _MOST_LINES else "")


def _data(host: HostReport) -> dict[str, Any]:
    return {
        **host.model_dump(include={"status", "message", "remedy", "last_seen"}),
        "differences": [one.model_dump(exclude={"diff"}) for one in host.differences if one.new],
        "findings": [
            {"rule": one.rule, "severity": one.severity, "message": one.message, "remedy": one.remedy}
            for one in host.findings
            if one.severity != "info" and not one.waived
        ],
        "gates": [one.model_dump(include={"name", "status", "measured", "limit"}) for one in host.gates],
    }


def _inert(line: str) -> str:
    """Slack reads <...> as a link or a mention. Others do so with a bare @name, and with [...](...)."""
    text = visible(line).replace("\n", "; ").replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return text.replace("@", "@\u200b").replace("](", "]\u200b(")


def _without_the_address(cause: object) -> str:
    """The system's words for an error's number are safe. A certificate error names the server."""
    is_safe = isinstance(cause, OSError) and not isinstance(cause, ssl.SSLError)
    return (is_safe and getattr(cause, "strerror", None)) or type(cause).__name__

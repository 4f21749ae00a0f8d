"""`uri`: a request to a web service, made by the board."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from http.cookies import CookieError, SimpleCookie
from typing import Any, Literal
from urllib.parse import urlencode

from pydantic import Field, JsonValue, field_validator

from jetprov.argument_types import AnyPath
from jetprov.modules.contract import Change, Situation, Sources
from jetprov.modules.util.board_http import Downloading, Response, WebArguments, asking, response_in
from jetprov.modules.util.board_scripts import Scratch, understood
from jetprov.modules.util.file_plan import OwnerSurvey
from jetprov.modules.util.write_file import Destination, WritingArguments, written
from jetprov.parsing.arguments import OneOrMany
from jetprov.remote.file_reads import Locate
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Glob, Outcome

_CONTENT_TYPES = {"json": "application/json", "form-urlencoded": "application/x-www-form-urlencoded"}
_Fields: Any = dict[str, object] | list[tuple[str, object]]
# The server names the headers, so none may pass for a verdict.
_NOT_THE_SERVERS = {"changed", "failed", "skipped", "rc", "json", "content", "results", "ansible_facts"}
_REDIRECTS = {True: "all", "yes": "all", False: "none", "no": "none", "urllib2": "all"}


class UriArguments(WritingArguments, WebArguments):
    method: str = Field("GET", pattern="^[A-Za-z]+$", description="The method.")
    body: JsonValue = Field(None, description="Text, or data for `body_format`.")
    body_format: Literal["raw", "json", "form-urlencoded"] = Field("raw", description="How data is sent.")
    status_code: OneOrMany[int] = Field([200], description="The statuses that mean success.")
    return_content: bool = Field(
        False, description="Register the answer as `content`. JSON is always `json`."
    )
    follow_redirects: Literal["safe", "all", "none"] = Field(
        "safe", description="`safe` is for GET and HEAD."
    )
    timeout: float = Field(30, gt=0, description="Seconds that the server may be silent.")
    force: bool = Field(False, description="Ask for an answer that comes from no cache.")
    dest: AnyPath | None = Field(None, description="A file or folder to save the answer in.")
    creates: AnyPath | None = Field(None, description="Make no request if this path exists.")
    removes: AnyPath | None = Field(None, description="Make it only if this path exists.")

    @field_validator("status_code", mode="before")
    @classmethod
    def _split(cls, value: object) -> object:
        return value.split(",") if isinstance(value, str) else value

    @field_validator("follow_redirects", mode="before")
    @classmethod
    def _older_spellings(cls, value: object) -> object:
        return _REDIRECTS.get(value, value) if isinstance(value, bool | str) else value


class Uri(Downloading[UriArguments, Destination | str | None]):
    """Makes an HTTP request from the board. A plan makes none, and only what goes to `dest` can be undone."""

    name = "uri"
    Arguments = UriArguments

    def __init__(self, arguments: UriArguments, sources: Sources) -> None:
        super().__init__(arguments, sources)
        self.scratch = Scratch()

    def wish(self) -> Mapping[str, object]:
        wanted, body = self.arguments, self.arguments.body
        if wanted.body_format == "form-urlencoded" and isinstance(body, dict | list):
            body = urlencode(understood(_Fields, body, "the form's fields"), doseq=True)
        elif body is not None and not isinstance(body, str):
            body = json.dumps(body)
        kind = {"Content-Type": _CONTENT_TYPES[wanted.body_format]} if wanted.body_format != "raw" else {}
        own = wanted.model_dump(include={"follow_redirects", "return_content", "force"})
        return (
            wanted.wish()
            | own
            | {"method": wanted.method.upper(), "body": body, "headers": kind | wanted.headers}
        )

    def observe(self, board: Reader, situation: Situation) -> Destination | str | None:
        """Where the answer goes, or the reason to make no request."""
        wanted, self.situation = self.arguments, situation
        if not self.response and wanted.creates and board.get(Glob(wanted.creates)):
            return f"{wanted.creates} exists"
        if not self.response and wanted.removes and not board.get(Glob(wanted.removes)):
            return f"{wanted.removes} does not exist"
        if not wanted.dest or not self.response:
            return None
        owners = OwnerSurvey(board, wanted)
        located = board.get(Locate(wanted.dest, inside=self.response.name))
        return Destination.at(located, owners.attributes(), board, False)

    def diff(self, state: Destination | str | None, situation: Situation) -> Change:
        wanted = self.arguments
        if isinstance(state, str):
            return Change(message=f"no request was made, since {state}")
        if state and self.response:
            result = self._registered(self.response)
            if result.get("failed") or not self.response.sha256:
                return Change(result=result)
            saved = written(self.downloaded(self.response), wanted, state, situation)
            return replace(
                self.scratch.cleared_by(saved), result={**saved.result, **result, "path": state.path}
            )
        only_reads = wanted.method.upper() in ("GET", "HEAD", "OPTIONS")
        change = Change(
            steps=[asking(self.wish(), situation).step()],
            undo=[] if only_reads else None,
            converges=False,
            predictable=False,
            results_from_running=True,
            may_only_ask=only_reads and not wanted.dest,
            touches_inference=bool(wanted.dest) or not only_reads,
        )
        return self.after_download(change) if wanted.dest else change

    def conclude(self, outcomes: Sequence[Outcome]) -> Mapping[str, object]:
        if self.response:
            return super().conclude(outcomes)
        (outcome,) = outcomes
        return {"changed": False, **self._registered(response_in(asking({}, self.situation).answer(outcome)))}

    def _registered(self, response: Response) -> dict[str, object]:
        headers = {name.lower().replace("-", "_"): value for name, value in response.headers}
        fields: dict[str, object] = {name: headers[name] for name in headers.keys() - _NOT_THE_SERVERS}
        jar = SimpleCookie()
        with suppress(CookieError):
            for value in (value for name, value in response.headers if name.lower() == "set-cookie"):
                jar.load(value)
        cookies = {name: cookie.value for name, cookie in jar.items()}
        fields |= {"cookies": cookies, "cookies_string": "; ".join(map("=".join, cookies.items()))}
        url = response.url or self.arguments.url
        fields |= {"status": response.status, "url": url, "redirected": url != self.arguments.url}
        fields |= {"content": response.content or ""} if self.arguments.return_content else {}
        if "json" in headers.get("content_type", ""):
            with suppress(ValueError, RecursionError):
                fields["json"] = json.loads(response.content or "")
        if response.status in self.arguments.status_code:
            return fields | {"msg": response.reason}
        expected = " or ".join(map(str, self.arguments.status_code))
        return fields | {"failed": True, "msg": f"the status is not {expected}: {response.summary}"}

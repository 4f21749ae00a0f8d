"""Requests that the board makes, and their downloads. A URL may hold a token, so it is on no command line."""

import re
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Generic

from pydantic import AfterValidator, AliasChoices, Base64Bytes, BaseModel, Field

from jetprov.argument_types import AnyPath
from jetprov.errors import JetprovError
from jetprov.modules.build_context import BuildContext
from jetprov.modules.contract import ArgumentsT, Change, Situation, StateT
from jetprov.modules.util.board_scripts import LONGEST_SECONDS, Errand, Scratch, understood
from jetprov.modules.util.controller_download import file_name, hide_login
from jetprov.modules.util.write_file import Describing
from jetprov.parsing.arguments import Arguments, Word
from jetprov.redaction import hide, without_logins
from jetprov.remote.content import Content, OnBoard
from jetprov.remote.reader import Reader
from jetprov.remote.steps import Run, Step

_SECRET_HEADER = re.compile("authorization|cookie|token|secret|api-?key", re.IGNORECASE)
_SILENCE_SECONDS = 30


def is_fetchable(source: str) -> bool:
    return source.lower().startswith(("http://", "https://", "ftp://", "file://"))


def _url(text: str) -> str:
    if not is_fetchable(text.strip()):
        raise ValueError("it must start with http://, https://, ftp:// or file://")
    return hide_login(text.strip())


def shown_url(url: str) -> str:
    return without_logins(url).partition("?")[0]


class WebArguments(Arguments):
    url: Annotated[str, AfterValidator(_url)] = Field(description="The board makes the request.")
    headers: dict[str, Word] = Field({}, description="More headers.")
    timeout: float = Field(10, gt=0, description="Seconds that the server may be silent.")
    url_username: Word | None = Field(
        None, validation_alias=AliasChoices("url_username", "username", "user"), description="For a login."
    )
    url_password: Word | None = Field(
        None, validation_alias=AliasChoices("url_password", "password"), description="Its password."
    )
    force_basic_auth: bool = Field(False, description="Send them without waiting to be asked.")
    validate_certs: bool = Field(True, description="Check the server's certificate.")
    ca_path: AnyPath | None = Field(None, description="On the board: the certificates to trust.")
    client_cert: AnyPath | None = Field(None, description="On the board: the client's certificate.")
    client_key: AnyPath | None = Field(None, description="On the board: its key.")
    use_proxy: bool = Field(True, description="Use the proxy that the environment names.")
    http_agent: str = Field("jetprov", description="The `User-Agent` header.")

    def model_post_init(self, context: object, /) -> None:
        hide(
            [self.url_password, *(self.headers[name] for name in filter(_SECRET_HEADER.search, self.headers))]
        )

    def wish(self) -> dict[str, object]:
        """As `onboard/web.py` takes it."""
        return self.model_dump(include=set(WebArguments.model_fields), exclude_none=True)


class Response(BaseModel):
    # Or -1, when there was no whole answer.
    status: int
    reason: str
    url: str = ""
    # Of the file, as the server has it.
    name: str = Field("index.html", pattern=r"^[^/\x00]*[^/\x00.][^/\x00]*$")
    headers: list[tuple[str, str]] = []
    content: str | None = None
    differs: bool = False
    sha256: str = ""
    size: int = 0

    @property
    def summary(self) -> str:
        return self.reason if self.status < 0 else f"the server answered {self.status} {self.reason}"

    def require_file(self, url: str) -> "Response":
        if self.status not in (200, 304):
            raise JetprovError(f"cannot download '{file_name(url)}': {self.summary}")
        return self


def asking(
    wish: Mapping[str, object],
    situation: Situation,
    save_as: str | None = None,
    compare_with: str | None = None,
) -> Errand:
    seconds = situation.timeout or LONGEST_SECONDS
    return Errand(
        "web.ask", [wish, save_as, compare_with], "make the request", None, situation.environment, seconds
    )


def response_in(answer: object) -> Response:
    return understood(Response, answer, "the outcome of the request")


class WebSurvey:
    """A small file, such as a key."""

    def __init__(self, board: Reader, url: str, situation: Situation, *, verify: bool = True) -> None:
        wish = {"url": url, "validate_certs": verify, "timeout": _SILENCE_SECONDS}
        self._reply = board.ask(
            Errand("web.read", [wish], f"get {shown_url(url)}", None, situation.environment)
        )

    def data(self) -> bytes:
        return understood(Base64Bytes, self._reply.value, "the download")


def downloading(url: str, path: str, situation: Situation) -> Run:
    """Into a cache of root's, so with no undo."""
    wish, doing = {"url": url, "timeout": _SILENCE_SECONDS}, f"get {shown_url(url)}"
    return Errand("web.keep", [wish, path], doing, None, situation.environment, LONGEST_SECONDS).step(
        check=True
    )


class Downloading(Describing[ArgumentsT, StateT], Generic[ArgumentsT, StateT]):
    """Downloads into a scratch folder. From there the file is placed, and undone, like any other."""

    scratch: Scratch
    # Set by `observe`.
    situation: Situation
    response: Response | None = None

    @abstractmethod
    def wish(self) -> Mapping[str, object]: ...

    @property
    def download_path(self) -> str:
        return f"{self.scratch.path}/download"

    def downloaded(self, response: Response) -> Content:
        return Content(response.sha256, response.size, OnBoard(self.download_path))

    def after_download(self, change: Change) -> Change:
        """What to report while the download has yet to be made."""
        return replace(change, steps=[Step()], needs_procuring=True)

    def procure(self, state: StateT, workshop: BuildContext) -> None:
        errand, is_needed = asking(self.wish(), self.situation, self.download_path), False
        workshop.perform([self.scratch.make])
        try:
            (outcome,) = workshop.perform([errand.step()])
            self.response = response_in(errand.answer(outcome))
            is_needed = bool(self.diff(self.observe(workshop.reader, self.situation), self.situation).steps)
        finally:
            if not is_needed:
                workshop.perform([self.scratch.remove])

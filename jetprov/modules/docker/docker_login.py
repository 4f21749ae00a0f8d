"""`docker_login`: the board's login to a registry."""

import base64
import posixpath
from typing import Annotated, Literal

from pydantic import AfterValidator, AliasChoices, BaseModel, Field, model_validator

from jetprov.modules.contract import Change, Module, Situation
from jetprov.modules.docker._calls import survey
from jetprov.parsing.arguments import Arguments, Word
from jetprov.redaction import hide
from jetprov.remote.reader import Reader
from jetprov.remote.steps import Restore, Run


def secret(password: str) -> str:
    hide(password)
    return password


class LoginArguments(Arguments):
    registry_url: Word = Field(
        "https://index.docker.io/v1/",
        pattern=r"^(https?://)?\w[\w.:/-]*$",
        validation_alias=AliasChoices("registry_url", "registry", "url"),
        description="The registry, such as `nvcr.io`.",
    )
    username: Word | None = Field(None, description="The user.")
    password: Annotated[Word, AfterValidator(secret)] | None = Field(None, description="Never shown.")
    reauthorize: bool = Field(
        False, validation_alias=AliasChoices("reauthorize", "reauth"), description="Log in even if logged in."
    )
    state: Literal["present", "absent"] = Field("present", description="`absent` logs out.")

    @model_validator(mode="after")
    def _has_a_login(self) -> "LoginArguments":
        if self.state == "present" and not (self.username and self.password):
            raise ValueError("give 'username' and 'password'")
        hide(
            base64.b64encode(f"{self.username}:{self.password}".encode()).decode() if self.password else None
        )
        return self


class _Login(BaseModel):
    path: str
    has_folder: bool
    username: str | None
    matches: bool


class DockerLogin(Module[LoginArguments, _Login]):
    """Logs the task's user in to a registry. Docker keeps the password in that user's `~/.docker`."""

    name = "docker_login"
    Arguments = LoginArguments

    def observe(self, board: Reader, situation: Situation) -> _Login:
        wanted = self.arguments
        return survey(
            board, situation, _Login, "login", wanted.registry_url, wanted.username, wanted.password
        )

    def diff(self, state: _Login, situation: Situation) -> Change:
        wanted, registry = self.arguments, self.arguments.registry_url
        logs_in = wanted.state == "present"
        if (state.matches and not wanted.reauthorize) if logs_in else state.username is None:
            return Change()
        words = ["login", f"--username={wanted.username}", "--password-stdin"] if logs_in else ["logout"]
        run = Run(
            ["docker", *words, registry],
            stdin=wanted.password or "",
            environment=situation.environment,
            label=f"docker {words[0]} {registry}",
        )
        return Change(
            {"registry": registry, "username": state.username},
            {"registry": registry, "username": wanted.username if logs_in else None},
            [run],
            [Restore(state.path), *([] if state.has_folder else [Restore(posixpath.dirname(state.path))])],
            # A registry may answer a password with a token, which is then what Docker keeps.
            converges=not logs_in,
            touches_inference=False,
        )

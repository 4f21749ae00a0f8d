"""`apt_key`: a key that apt trusts."""

import re
from dataclasses import replace
from typing import Literal

from pydantic import Field, field_validator, model_validator

from jetprov.argument_types import AbsolutePath, AnyPath
from jetprov.modules.contract import Change, MissingPrerequisite, Module, Situation
from jetprov.modules.packages._apt_keyrings import Keyrings, KeyringSurvey, offered, on_keyserver
from jetprov.modules.packages._openpgp import Key
from jetprov.modules.util.board_http import WebSurvey, shown_url
from jetprov.modules.util.config_file import Line, together
from jetprov.parsing.arguments import Arguments, Word
from jetprov.remote.reader import Reader
from jetprov.remote.reads import ReadBytes


class AptKeyArguments(Arguments):
    id: Word | None = Field(
        None, description="Its fingerprint, or the end of that. A key that is there is not fetched."
    )
    url: Line | None = Field(None, description="Where the board gets it.")
    keyserver: Line | None = Field(None, description="A server that has the key `id`.")
    file: AnyPath | None = Field(None, description="A file on the board that holds it.")
    data: str | None = Field(None, description="The key itself, in armour.")
    keyring: AbsolutePath | None = Field(
        None, description="The keyring, instead of those that apt reads by itself."
    )
    state: Literal["present", "absent"] = Field("present", description="Whether apt trusts it.")
    validate_certs: bool = Field(True, description="Whether the server's certificate is checked.")

    @field_validator("id")
    @classmethod
    def _is_an_id(cls, value: str | None) -> str | None:
        digits = value and re.sub(r"^0X|\s", "", value.upper())
        if digits is not None and not re.fullmatch(r"[0-9A-F]{8}|[0-9A-F]{16,40}", digits):
            raise ValueError("an id is 8, or 16 to 40, hexadecimal digits")
        return digits

    @model_validator(mode="after")
    def _has_one_source(self) -> "AptKeyArguments":
        sources = sum(map(bool, (self.url, self.keyserver, self.file, self.data)))
        if sources > 1 or not (sources or self.id):
            raise ValueError("give one of 'url', 'keyserver', 'file' and 'data'")
        if self.keyserver and not self.id:
            raise ValueError("'keyserver' needs 'id'")
        return self


class AptKey(Module[AptKeyArguments, tuple[Keyrings, list[Key]]]):
    """Adds a key to apt's keyrings, renews it, or removes it."""

    name = "apt_key"
    Arguments = AptKeyArguments

    def observe(self, board: Reader, situation: Situation) -> tuple[Keyrings, list[Key]]:
        wanted = self.arguments
        survey = KeyringSurvey(board, wanted.keyring)
        if wanted.id and (wanted.state == "absent" or survey.keyrings().has(wanted.id)):
            return survey.keyrings(), []
        url = on_keyserver(wanted.keyserver, wanted.id or "") if wanted.keyserver else wanted.url
        if url:
            data: bytes | None = WebSurvey(board, url, situation, verify=wanted.validate_certs).data()
        else:
            data = (
                board.get(ReadBytes(wanted.file))
                if wanted.file
                else (wanted.data and wanted.data.encode()) or None
            )
        if data is None and wanted.file:
            raise MissingPrerequisite(f"{wanted.file} does not exist on the board")
        if data is None:
            raise MissingPrerequisite(
                f"apt has no key {wanted.id}", "Give 'url', 'keyserver', 'file' or 'data'."
            )
        return survey.keyrings(), offered(data, shown_url(url) if url else wanted.file or "'data'", wanted.id)

    def diff(self, state: tuple[Keyrings, list[Key]], situation: Situation) -> Change:
        keyrings, keys = state
        key_id = self.arguments.id or keys[0].fingerprint
        change = keyrings.adding(keys) if self.arguments.state == "present" else keyrings.removing(key_id)
        result = {"id": key_id, "fp": key_id[-16:], "short_id": key_id[-8:]}
        return replace(together(change, touches_inference=False), result=result)

"""`template`: a Jinja2 file, rendered for each board."""

import stat
from collections.abc import Mapping
from dataclasses import replace

from pydantic import Field, field_validator

from jetprov.argument_types import AnyPath
from jetprov.errors import InputError
from jetprov.modules.contract import Change, Situation, Sources
from jetprov.modules.util.file_modes import PRESERVE, ModeOrPreserve
from jetprov.modules.util.write_file import (
    DeliveryArguments,
    Describing,
    Destination,
    deliver,
    observe_destination,
)
from jetprov.remote.content import Content
from jetprov.remote.reader import Reader


class TemplateArguments(DeliveryArguments):
    src: AnyPath = Field(description="The template, on the controller.")
    mode: ModeOrPreserve | None = Field(
        None, description="Permissions, in octal or as in `u+x,go-w`. `preserve` takes those of `src`."
    )
    output_encoding: str = Field("utf-8", description="The encoding of the result.")
    trim_blocks: bool = Field(True, description="Drop the newline after a block tag.")
    lstrip_blocks: bool = Field(False, description="Drop the blanks before a block tag.")
    newline_sequence: str = Field("\n", pattern=r"^(\n|\r|\r\n)$", description="What ends a line.")
    block_start_string: str = Field("{%", min_length=1, description="Opens a block tag.")
    block_end_string: str = Field("%}", min_length=1, description="Closes it.")
    variable_start_string: str = Field("{{", min_length=1, description="Opens an expression.")
    variable_end_string: str = Field("}}", min_length=1, description="Closes it.")
    comment_start_string: str = Field("{#", min_length=1, description="Opens a comment.")
    comment_end_string: str = Field("#}", min_length=1, description="Closes it.")

    @field_validator("newline_sequence", mode="before")
    @classmethod
    def _unescaped(cls, value: object) -> object:
        return value.replace(r"\r", "\r").replace(r"\n", "\n") if isinstance(value, str) else value

    def syntax(self) -> dict[str, object]:
        """Jinja's settings among those given."""
        given = self.model_dump(exclude_unset=True)
        return {key: given[key] for key in given if key.endswith(("_blocks", "_sequence", "_string"))}


class Template(Describing[TemplateArguments, Destination]):
    """Renders a template with the board's variables and writes the result."""

    name = "template"
    Arguments = TemplateArguments

    def __init__(self, arguments: TemplateArguments, sources: Sources) -> None:
        super().__init__(arguments, sources)
        self._source = sources.find("src", arguments.src, "templates")
        text = sources.render_file(self._source, **arguments.syntax())
        self._text = text
        try:
            self._content = Content.of(text.encode(arguments.output_encoding))
        except (LookupError, UnicodeError):
            message = f"the result cannot be written in the encoding '{arguments.output_encoding}'"
            raise InputError(message, sources.origin_of("output_encoding")) from None

    def as_copy(self, given: Mapping[str, object]) -> dict[str, object]:
        """The arguments with which Ansible's `copy` would write the same file."""
        if self.arguments.output_encoding.lower() not in ("utf-8", "utf8"):
            raise InputError("with these arguments, a template can only be written in UTF-8")
        own = {"src", "output_encoding", *self.arguments.syntax()}
        arguments = {name: value for name, value in given.items() if name not in own}
        if self.arguments.dest.endswith("/"):
            arguments["dest"] = self.arguments.dest + self._source.name
        if self.arguments.mode == PRESERVE:
            arguments["mode"] = f"{stat.S_IMODE(self._source.stat().st_mode):04o}"
        return {**arguments, "content": self._text}

    def observe(self, board: Reader, situation: Situation) -> Destination:
        to = observe_destination(board, self.arguments, self._source.name, situation)
        if self.arguments.mode != PRESERVE:
            return to
        return replace(to, attributes=replace(to.attributes, mode=stat.S_IMODE(self._source.stat().st_mode)))

    def diff(self, state: Destination, situation: Situation) -> Change:
        return deliver(self._content, self.arguments, state, situation)

"""What `lineinfile`, `blockinfile` and `replace` share. The edits themselves are made by the agent."""

import re
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Generic, TypeVar

from pydantic import AfterValidator, AliasChoices, BeforeValidator, Field

from jetprov.argument_types import AnyPath
from jetprov.errors import JetprovError
from jetprov.modules.contract import Change, MissingPrerequisite, Module, Situation
from jetprov.modules.util.file_plan import OwnerSurvey
from jetprov.modules.util.write_file import Destination, WritingArguments, written
from jetprov.parsing.arguments import Word
from jetprov.remote.content import Content
from jetprov.remote.file_reads import Locate
from jetprov.remote.reader import Reader
from jetprov.remote.steps import Attributes


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"it is not a regular expression: {error}") from None
    return pattern


def _is_known(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except LookupError:
        raise ValueError(f"'{encoding}' is not the name of an encoding") from None
    return encoding


Pattern = Annotated[Word, AfterValidator(_compiles)]
# An argument that is given with nothing after its colon.
Blank = Annotated[Word, BeforeValidator(lambda value: "" if value is None else value)]


class EditArguments(WritingArguments):
    path: AnyPath = Field(
        validation_alias=AliasChoices("path", "dest", "destfile", "name"),
        description="The file. A link is followed.",
    )
    encoding: Annotated[Word, AfterValidator(_is_known)] = Field(
        "utf-8", description="The file's encoding. Bytes that it does not know are kept."
    )


class InsertionArguments(EditArguments):
    insertafter: Pattern | None = Field(
        None, description="Where new text goes: after the last line that matches, or `EOF`, as by default."
    )
    insertbefore: Pattern | None = Field(None, description="Or before the last line that matches, or `BOF`.")
    create: bool = Field(False, description="Make the file, and the folders above it, if need be.")

    def model_post_init(self, context: object, /) -> None:
        if self.insertafter is not None and self.insertbefore is not None:
            raise ValueError("give either 'insertafter' or 'insertbefore'")


EditArgumentsT = TypeVar("EditArgumentsT", bound=EditArguments)


@dataclass(frozen=True)
class Editing:
    destination: Destination
    # None when the edit changes nothing.
    edited: bytes | None
    matches: int


class TextEdit(Module[EditArgumentsT, Editing], Generic[EditArgumentsT]):
    @abstractmethod
    def edit(self) -> Mapping[str, object]:
        """As `agent/editing.py` takes it."""

    @abstractmethod
    def result(self, state: Editing) -> Mapping[str, object]: ...

    def accepts_absence(self) -> bool:
        return False

    def observe(self, board: Reader, situation: Situation) -> Editing:
        arguments = self.arguments
        owners = OwnerSurvey(board, arguments)
        edit = {key: value for key, value in self.edit().items() if value is not None and value is not False}
        edit |= {"encoding": arguments.encoding} if "encoding" in arguments.model_fields_set else {}
        located = board.get(Locate(arguments.path, follow=True, edit=edit))
        wants_text = situation.wants_text and located.edited is not None
        destination = Destination.at(located, owners.attributes(), board, wants_text)
        return Editing(destination, located.edited, located.matches)

    def diff(self, state: Editing, situation: Situation) -> Change:
        to, found = state.destination, state.destination.found
        if found is None and not self.accepts_absence():
            remedy = (
                "Add 'create: true' to make it." if isinstance(self.arguments, InsertionArguments) else ""
            )
            raise MissingPrerequisite(f"{to.path} does not exist", remedy)
        if found and found.kind != "file":
            raise JetprovError(f"{to.path} is a {found.kind}, not a file that can be edited")
        if state.edited is not None:
            content = Content.of(state.edited)
        elif found:
            content = Content(found.sha256 or "", found.size, b"")
        else:
            return Change(result={"backup": "", **self.result(state)})
        change = written(content, self.arguments, to, situation, Attributes())
        backup = {key: value for key, value in change.result.items() if key == "backup_file"}
        result = {"backup": backup.get("backup_file", ""), **backup, **self.result(state)}
        # An edit may well apply to its own outcome, as in Ansible. The write has checked its hash.
        return replace(change, result=result, converges=state.edited is None)

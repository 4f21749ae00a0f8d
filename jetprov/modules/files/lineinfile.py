"""`lineinfile`: one line of a file."""

from collections.abc import Mapping
from typing import Literal

from pydantic import AliasChoices, Field, model_validator

from jetprov.modules.files._text_edits import Editing, InsertionArguments, Pattern, TextEdit
from jetprov.parsing.arguments import Word

_OF_THE_EDIT = {"line", "regexp", "search_string", "insertafter", "insertbefore", "backrefs", "firstmatch"}


class LineArguments(InsertionArguments):
    line: Word | None = Field(None, validation_alias=AliasChoices("line", "value"), description="The line.")
    regexp: Pattern | None = Field(
        None,
        validation_alias=AliasChoices("regexp", "regex"),
        description="Finds the line to replace, the last if there are several, or the lines to remove.",
    )
    search_string: Word | None = Field(None, description="Plain text to look for, instead of `regexp`.")
    state: Literal["present", "absent"] = Field("present", description="Whether the line should be there.")
    backrefs: bool = Field(
        False, description="`line` may refer to groups of `regexp`, and is not added if nothing matches."
    )
    firstmatch: bool = Field(False, description="Take the first line that matches, not the last.")

    @model_validator(mode="after")
    def _consistent(self) -> "LineArguments":
        if self.regexp is not None and self.search_string is not None:
            raise ValueError("give either 'regexp' or 'search_string'")
        if self.state == "present" and self.line is None:
            raise ValueError("give the 'line'")
        if self.state == "present" and self.backrefs and self.regexp is None:
            raise ValueError("'backrefs' needs 'regexp'")
        if (self.line, self.regexp, self.search_string) == (None, None, None):
            raise ValueError("give 'line', 'regexp' or 'search_string'")
        return self


class LineInFile(TextEdit[LineArguments]):
    """Adds, replaces or removes a line."""

    name = "lineinfile"
    Arguments = LineArguments

    def edit(self) -> Mapping[str, object]:
        kind = "line" if self.arguments.state == "present" else "no_line"
        return {"kind": kind, **self.arguments.model_dump(include=_OF_THE_EDIT)}

    def accepts_absence(self) -> bool:
        return self.arguments.create or self.arguments.state == "absent"

    def result(self, state: Editing) -> Mapping[str, object]:
        if self.arguments.state == "present":
            return {"msg": "" if state.edited is None else "line replaced" if state.matches else "line added"}
        if not state.destination.found:
            return {"msg": "file not present"}
        return {"msg": f"{state.matches} line(s) removed" if state.matches else "", "found": state.matches}

"""`blockinfile`: lines between two markers."""

from collections.abc import Mapping
from typing import Literal

from pydantic import AliasChoices, Field, model_validator

from jetprov.modules.files._text_edits import Blank, Editing, InsertionArguments, TextEdit
from jetprov.parsing.arguments import Word

_OF_THE_EDIT = {"insertafter", "insertbefore", "append_newline", "prepend_newline"}


class BlockArguments(InsertionArguments):
    block: Blank = Field(
        "",
        validation_alias=AliasChoices("block", "content"),
        description="The lines. Without any, the block is removed.",
    )
    state: Literal["present", "absent"] = Field("present", description="Whether the block should be there.")
    # Ansible's, or the blocks that it has put on a board would be doubled.
    marker: Word = Field("# {mark} ANSIBLE MANAGED BLOCK", description="The line above and below the block.")
    marker_begin: Word = Field("BEGIN", description="`{mark}` in the line above.")
    marker_end: Word = Field("END", description="`{mark}` in the line below.")
    prepend_newline: bool = Field(False, description="Keep an empty line above the block.")
    append_newline: bool = Field(False, description="Keep an empty line below the block.")

    @model_validator(mode="after")
    def _can_be_found_again(self) -> "BlockArguments":
        if "{mark}" not in self.marker or "\n" in self.marker.strip() or self.marker_begin == self.marker_end:
            raise ValueError("'marker' must be one line with {mark} in it, or each run adds the block again")
        return self


class BlockInFile(TextEdit[BlockArguments]):
    """Adds, updates or removes a block of lines between two marker lines."""

    name = "blockinfile"
    Arguments = BlockArguments

    def edit(self) -> Mapping[str, object]:
        wanted = self.arguments
        return {
            "kind": "block",
            "block": wanted.block if wanted.state == "present" else "",
            "begin": wanted.marker.replace("{mark}", wanted.marker_begin),
            "end": wanted.marker.replace("{mark}", wanted.marker_end),
            **wanted.model_dump(include=_OF_THE_EDIT),
        }

    def accepts_absence(self) -> bool:
        return self.arguments.create or self.arguments.state == "absent"

    def result(self, state: Editing) -> Mapping[str, object]:
        if state.edited is None:
            return {"msg": ""}
        if not state.destination.found:
            return {"msg": "File created"}
        return {"msg": "Block inserted" if self.edit()["block"] else "Block removed"}

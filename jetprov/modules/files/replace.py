"""`replace`: every match of a pattern in a file."""

from collections.abc import Mapping

from pydantic import Field

from jetprov.modules.files._text_edits import Blank, EditArguments, Editing, Pattern, TextEdit


class ReplaceArguments(EditArguments):
    regexp: Pattern = Field(description="What to replace. `^` and `$` match at each line.")
    replace: Blank = Field("", description="The new text, which may refer to groups.")
    after: Pattern | None = Field(None, description="Only in the text after the first match of this.")
    before: Pattern | None = Field(None, description="Only in the text before a match of this.")


class Replace(TextEdit[ReplaceArguments]):
    """Replaces every match of a regular expression."""

    name = "replace"
    Arguments = ReplaceArguments

    def edit(self) -> Mapping[str, object]:
        return {
            "kind": "replace",
            **self.arguments.model_dump(include={"regexp", "replace", "after", "before"}),
        }

    def result(self, state: Editing) -> Mapping[str, object]:
        return {"msg": "" if state.edited is None else f"{state.matches} replacements made", "rc": 0}

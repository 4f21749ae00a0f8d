"""`include_vars`: variables from files on the controller."""

import re
from pathlib import Path
from typing import ClassVar

from pydantic import Field, model_validator

from jetprov.errors import InputError
from jetprov.inventory.variable_files import load_variables
from jetprov.modules.contract import Change, Sources
from jetprov.modules.control._base import Control
from jetprov.parsing.arguments import Arguments, OneOrMany, Word
from jetprov.parsing.values import merged


class IncludeVarsArguments(Arguments):
    free_form: ClassVar[str | None] = "file"

    file: Word | None = Field(None, description="A file, looked for in `vars/` too.")
    dir: Word | None = Field(
        None, description="A folder instead, whose files are read in the order of their names."
    )
    name: Word | None = Field(None, description="Put them all under this one variable.")
    depth: int = Field(0, ge=0, description="How many levels of `dir` to read; 0 is all.")
    files_matching: re.Pattern[str] | None = Field(None, description="Only the files whose names hold this.")
    ignore_files: OneOrMany[re.Pattern[str]] = Field([], description="Not those whose names end in this.")
    extensions: OneOrMany[Word] = Field(["json", "yaml", "yml"], description="Those that `dir` may hold.")
    ignore_unknown_extensions: bool = Field(False, description="Pass over other files, instead of failing.")

    @model_validator(mode="after")
    def _one_source(self) -> "IncludeVarsArguments":
        if (self.file is None) == (self.dir is None):
            raise ValueError("give either 'file' or 'dir'")
        return self


class IncludeVars(Control[IncludeVarsArguments]):
    """Reads variables for this host, for the rest of the run."""

    name = "include_vars"
    Arguments = IncludeVarsArguments

    def __init__(self, arguments: IncludeVarsArguments, sources: Sources) -> None:
        super().__init__(arguments, sources)
        if arguments.file is not None:
            self._paths = [sources.find("file", arguments.file, "vars")]
        else:
            self._paths = self._files_in(sources.find("dir", arguments.dir or "", "vars"), sources)
        self._variables = merged(*(sources.files.once(load_variables, path) for path in self._paths))

    def outcome(self) -> Change:
        name = self.arguments.name
        variables = {name: self._variables} if name else self._variables
        return Change(
            result={"ansible_facts": variables, "ansible_included_var_files": list(map(str, self._paths))}
        )

    def _files_in(self, folder: Path, sources: Sources) -> list[Path]:
        wanted, paths = self.arguments, []
        for path in sorted(
            filter(Path.is_file, folder.rglob("*")), key=lambda path: (path.parent, path.name)
        ):
            if (
                0 < wanted.depth < len(path.relative_to(folder).parts)
                or (wanted.files_matching and not wanted.files_matching.search(path.name))
                or any(re.search(f"(?:{ignored.pattern})$", path.name) for ignored in wanted.ignore_files)
            ):
                continue
            if path.suffix[1:] in wanted.extensions:
                paths.append(path)
            elif not wanted.ignore_unknown_extensions:
                remedy = "Add its extension to 'extensions', or set 'ignore_unknown_extensions'."
                raise InputError(f"{path} is not a file of variables", sources.origin_of("dir"), remedy)
        return paths

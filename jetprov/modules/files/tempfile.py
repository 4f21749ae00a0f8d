"""`tempfile`: a private file or folder with a new name."""

import posixpath
import secrets
from typing import Literal

from pydantic import Field

from jetprov.argument_types import AnyPath
from jetprov.modules.contract import Change, MissingPrerequisite, Module, Situation, Sources
from jetprov.parsing.arguments import Arguments, Word
from jetprov.remote.content import Content
from jetprov.remote.file_reads import Locate, Located
from jetprov.remote.reader import Reader
from jetprov.remote.steps import Attributes, MakeFolder, Restore, Write


class TempfileArguments(Arguments):
    state: Literal["file", "directory"] = Field("file", description="What to make.")
    path: AnyPath = Field("/tmp", description="The folder to make it in.")
    prefix: Word = Field("ansible.", pattern="^[^/]*$", description="The start of its name.")
    suffix: Word = Field("", pattern="^[^/]*$", description="The end of its name.")


class Tempfile(Module[TempfileArguments, Located]):
    """Makes a private file or folder, and registers its `path`."""

    name = "tempfile"
    Arguments = TempfileArguments

    def __init__(self, arguments: TempfileArguments, sources: Sources) -> None:
        super().__init__(arguments, sources)
        self._name = arguments.prefix + secrets.token_hex(8) + arguments.suffix

    def observe(self, board: Reader, situation: Situation) -> Located:
        return board.get(Locate(posixpath.join(self.arguments.path, self._name)))

    def diff(self, state: Located, situation: Situation) -> Change:
        if state.missing:
            raise MissingPrerequisite(f"the folder {self.arguments.path} does not exist")
        path, is_file = state.path, self.arguments.state == "file"
        return Change(
            steps=[
                Write(path, Content.of(b""), Attributes(0o600))
                if is_file
                else MakeFolder(path, Attributes(0o700))
            ],
            undo=[Restore(path, with_contents=True)],
            converges=False,
            predictable=False,
            results_from_running=True,
            touches_inference=False,
            result={"path": path, "state": self.arguments.state},
        )

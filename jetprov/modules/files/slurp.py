"""`slurp`: a file's content, for `register`."""

import base64

from pydantic import AliasChoices, Field

from jetprov.argument_types import AnyPath
from jetprov.modules.contract import Change, MissingPrerequisite, Module, Situation
from jetprov.parsing.arguments import Arguments
from jetprov.remote.reader import Reader
from jetprov.remote.reads import ReadBytes

_LARGEST = 32 << 20


class SlurpArguments(Arguments):
    src: AnyPath = Field(validation_alias=AliasChoices("src", "path"), description="The file, up to 32 MiB.")


class Slurp(Module[SlurpArguments, bytes | None]):
    """Registers a file of the board as `content`, in base64."""

    name = "slurp"
    Arguments = SlurpArguments

    def observe(self, board: Reader, situation: Situation) -> bytes | None:
        return board.get(ReadBytes(self.arguments.src, _LARGEST))

    def diff(self, state: bytes | None, situation: Situation) -> Change:
        if state is None:
            raise MissingPrerequisite(f"{self.arguments.src} does not exist")
        content = base64.b64encode(state).decode()
        return Change(result={"content": content, "encoding": "base64", "source": self.arguments.src})

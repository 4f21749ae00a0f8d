"""`setup`: reads the facts again."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from pydantic import Field

from jetprov.modules.control._base import Control, Steering
from jetprov.parsing.arguments import Arguments, OneOrMany, Word


class SetupArguments(Arguments):
    filter: OneOrMany[Word] = Field([], description="Globs for the facts that `register` keeps.")
    gather_subset: OneOrMany[Word] = Field([], description="Accepted; all facts are read, in one round trip.")
    gather_timeout: float | None = Field(None, description="Accepted.")


class Setup(Control[SetupArguments]):
    """Reads the facts again, after a task that has changed them."""

    name = "setup"
    aliases = ("gather_facts",)
    Arguments = SetupArguments

    def steer(self, run: Steering) -> Mapping[str, object]:
        globs = [f"ansible_{glob.removeprefix('ansible_')}" for glob in self.arguments.filter or ["*"]]
        facts = run.gather_facts().items()
        return {
            "ansible_facts": {
                name: value for name, value in facts if any(fnmatchcase(name, glob) for glob in globs)
            }
        }

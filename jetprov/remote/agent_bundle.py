"""Packs the agent's modules into one program, which loads them from memory."""

import functools
import re
from importlib import resources

_LOADER = """\
import gc, importlib, importlib.util, sys
class Loader:
    def find_spec(self, name, path=None, target=None):
        if name in SOURCES:
            return importlib.util.spec_from_loader(name, self, is_package="." not in name)
    def create_module(self, spec):
        return None
    def exec_module(self, module):
        exec(compile(SOURCES[module.__name__], module.__name__, "exec"), module.__dict__)
sys.dont_write_bytecode = True
gc.disable()
sys.meta_path.insert(0, Loader())
"""
# Docstrings and lines of comment, which would cross the link at every login. A test holds that no code goes.
_DOCSTRING = re.compile(r'(\A|:\n +)""".*?"""', re.DOTALL)
_COMMENT = re.compile(r"^ *(#.*)?\n", re.MULTILINE)


def without_prose(source: str) -> str:
    return _COMMENT.sub("", _DOCSTRING.sub(r"\1pass", source))


@functools.cache
def agent_program(silence_limit: float) -> bytes:
    return _program("serve", silence_limit)


def revert_program(orders: str) -> bytes:
    """The copy that a board keeps while a change waits for its confirmation."""
    return _program("revert", orders)


def _program(module: str, argument: object) -> bytes:
    sources = {
        f"jetprov_agent.{file.name}".removesuffix(".py").removesuffix(".__init__"): without_prose(
            file.read_text("utf-8")
        )
        for file in resources.files("jetprov.agent").iterdir()
        if file.name.endswith(".py") and (file.name != "revert.py" or module == "revert")
    }
    # Importing makes no garbage worth looking for.
    start = (
        f"main = importlib.import_module('jetprov_agent.{module}').main\ngc.enable()\nmain({argument!a})\n"
    )
    return f"SOURCES = {sources!a}\n{_LOADER}{start}".encode("ascii")

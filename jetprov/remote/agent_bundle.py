"""Packs the agent's modules into one program, which loads them from memory."""

import ast
import functools
import threading
from collections.abc import Iterator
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
_packing = threading.Lock()


@functools.cache
def without_prose(source: str) -> str:
    """Docstrings and comments would cross the link at every login. A test holds that no code goes."""
    lines = source.split("\n")
    for docstring in _docstrings(ast.parse(source)):
        first, last = docstring.lineno, docstring.end_lineno or docstring.lineno
        lines[first - 1 : last] = [" " * docstring.col_offset + "pass", *[""] * (last - first)]
    return "".join(f"{line}\n" for line in lines if line.lstrip()[:1] not in ("", "#"))


def _docstrings(node: ast.AST) -> Iterator[ast.stmt]:
    if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
        if ast.get_docstring(node, clean=False) is not None:
            yield node.body[0]
        for inner in node.body:
            yield from _docstrings(inner)


@functools.cache
def agent_program(silence_limit: float) -> bytes:
    # Boards that connect at the same time must not each parse the agent.
    with _packing:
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

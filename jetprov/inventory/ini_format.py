"""An inventory in INI: hosts under `[group]`, and the sections `[group:vars]` and `[group:children]`."""

import ast
import re
import shlex
import warnings
from collections import defaultdict

from jetprov.errors import InputError, Origin, did_you_mean
from jetprov.inventory.tree import Tree
from jetprov.parsing.values import Float, Integer, Map, Seq, Text, source_text
from jetprov.redaction import hide

_SECTION = re.compile(r"\[([^:\]\s]+)(?::(\w+))?\]\s*(?:[#;].*)?")
_CHILD = re.compile(r"([^:\]\s=]+)\s*(?:[#;].*)?")
_KINDS = ("hosts", "vars", "children")
_NEEDS_A_LEXER = re.compile(r"""["'\\#]""")
_DECIMAL = re.compile(r"0|[1-9][0-9]{0,17}")
# Addresses and most words cannot be Python's literals, and parsing is slow.
_MAY_BE_LITERAL = re.compile(r"""(?!\d+\.\d+\.)[-+.\d"'\[({]|(True|False|None)\b""")
_LONGEST_LITERAL = 1 << 16


def read_ini(text: str, source: str, tree: Tree, *, is_secret: bool) -> None:
    reader = _Reader(tree, is_secret)
    with warnings.catch_warnings():
        # Python's parser warns of the backslashes in a user's value.
        warnings.simplefilter("ignore")
        for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
            if (line := line.strip()) and line[0] not in "#;":
                with tree.mistakes.collect():
                    reader.read(line, Origin(source, number))
    for name, variables in reader.group_variables.items():
        tree.add_variables(name, variables)


class _Reader:
    def __init__(self, tree: Tree, is_secret: bool) -> None:
        self.group_variables: dict[str, Map] = defaultdict(Map)
        self._tree = tree
        self._is_secret = is_secret
        self._group = "ungrouped"
        self._kind: str | None = "hosts"

    def read(self, line: str, origin: Origin) -> None:
        if line.startswith("```"):
            raise InputError("this line is a Markdown fence", origin, "Remove the lines of backticks.")
        if line[0] == "[" and (_SECTION.fullmatch(line) or line[-1] == "]" or "]" not in line):
            self._start_section(line, origin)
        elif self._kind == "hosts":
            self._hosts(line, origin)
        elif self._kind == "children":
            if not (child := _CHILD.fullmatch(line)):
                raise InputError(f"[{self._group}:children] takes one group's name a line", origin)
            self._tree.mention(child[1], origin).parents[self._group] = origin
        elif self._kind == "vars":
            self._assign(self.group_variables[self._group], line, origin, "Write one `name=value` a line.")

    def _start_section(self, line: str, origin: Origin) -> None:
        # The lines of a section that is not understood are passed over, so that it is one mistake.
        self._kind = None
        if not (section := _SECTION.fullmatch(line)):
            remedy = "Write [name], [name:vars] or [name:children], with no spaces."
            raise InputError("this is not the head of a section", origin, remedy)
        name, kind = section[1], section[2] or "hosts"
        if kind not in _KINDS:
            raise InputError(f"a section cannot be of the kind '{kind}'", origin, did_you_mean(kind, _KINDS))
        self._group, self._kind = name, kind
        if kind == "vars":
            self._tree.mention(name, origin)
        else:
            self._tree.declare(name)

    def _hosts(self, line: str, origin: Origin) -> None:
        entry, *pairs = _words(line, origin)
        if "=" in entry or entry.endswith(":") or entry == "---":
            remedy = f"Write `HOST name=value`. A group's variables go under [{self._group}:vars]."
            raise InputError("in an INI inventory, this line has to start with a host", origin, remedy)
        if invisible := next((one for one in entry if not one.isprintable()), None):
            problem = f"a host name holds the invisible character U+{ord(invisible):04X}"
            raise InputError(problem, origin, "Type the line again, and save the file as UTF-8.")
        if ";" in (pair[0] for pair in pairs if pair):
            raise InputError(
                "';' starts a comment only on a line of its own", origin, "After a host, use '#'."
            )
        variables = Map(origin=origin)
        for pair in pairs:
            remedy = 'Leave no spaces around `=` here, and quote a value that holds any: name="two words".'
            self._assign(variables, pair, origin, remedy)
        self._tree.add_entry(self._group, entry, variables, origin)

    def _assign(self, variables: Map, pair: str, origin: Origin, remedy: str) -> None:
        name, equals, written = pair.partition("=")
        name = name.strip()
        if not equals or len(name.split()) != 1:
            raise InputError("a variable is not of the form name=value", origin, remedy)
        value = _value(written.strip() if self._kind == "vars" else written, origin)
        if name in variables and source_text(variables[name]) != source_text(value):
            first = variables.key_origin(name) or origin
            message = f"'{name}' is written twice, on lines {first.line} and {origin.line}"
            raise InputError(message, origin, "Remove one of them.")
        if self._is_secret:
            hide(value)
        variables.put(name, value, origin, origin)


def _words(line: str, origin: Origin) -> list[str]:
    if not _NEEDS_A_LEXER.search(line):
        return line.split()
    # The lexer's time is quadratic in the length of a word.
    if len(line) > _LONGEST_LITERAL:
        raise InputError("this line is longer than 64 KiB", origin, "Move its variables to host_vars.")
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split = True
    lexer.whitespace += "\xa0"
    try:
        return list(lexer)
    except ValueError:
        raise InputError("a quote on this line is not closed", origin, "Close it.") from None


def _value(written: str, origin: Origin) -> object:
    """What Python would take for a literal is one, as in Ansible. Anything else is text."""
    if _DECIMAL.fullmatch(written):
        return Integer(int(written), written, origin)
    if _MAY_BE_LITERAL.match(written) and len(written) < _LONGEST_LITERAL:
        try:
            return _literal(ast.parse(written, mode="eval").body, written.encode(), origin)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            pass
    return Text(written, origin)


def _literal(node: ast.expr | None, source: bytes, origin: Origin) -> object:
    if isinstance(node, ast.List | ast.Tuple | ast.Set):
        return Seq([_literal(item, source, origin) for item in node.elts], origin)
    if isinstance(node, ast.Dict):
        keys, values = ([_literal(one, source, origin) for one in part] for part in (node.keys, node.values))
        return Map(zip(keys, values, strict=True), origin)
    if node is None:
        raise ValueError
    value, written = ast.literal_eval(node), source[node.col_offset : node.end_col_offset].decode()
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return Integer(value, written, origin)
    if isinstance(value, float):
        return Float(value, written, origin)
    return Text(value if isinstance(value, str) else written, origin)

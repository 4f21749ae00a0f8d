"""Edits of a text, made on the board so that a file that needs none never crosses the link.

Each takes the text and gives the new one, with the number of places that matched.
"""

import re
from typing import Any, Callable, Dict, List, Optional, Tuple

Edit = Dict[str, Any]
Edited = Tuple[str, int]


def _lines(text: str) -> List[str]:
    # Not splitlines, which also splits at form feeds and the like.
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _ended(line: str) -> str:
    return line if line.endswith("\n") else line + "\n"


def _inserted(lines: List[str], index: int, new: List[str]) -> str:
    above = "".join(lines[:index])
    return (above and _ended(above)) + "".join(new + lines[index:])


def _find(lines: List[str], matches: Callable[[str], Any], first: bool = False) -> Optional[int]:
    found = [index for index, line in enumerate(lines) if matches(line)]
    return found[0 if first else -1] if found else None


def _is_line(wanted: str) -> Callable[[str], bool]:
    return lambda line: line.rstrip("\r\n") == wanted.rstrip("\r\n")


def _selector(edit: Edit) -> Callable[[str], Any]:
    if edit.get("regexp") is not None:
        return re.compile(edit["regexp"]).search
    if edit.get("search_string") is not None:
        return lambda line: edit["search_string"] in line
    return _is_line(edit["line"])


def _insertion_point(lines: List[str], edit: Edit) -> int:
    after, before = edit.get("insertafter"), edit.get("insertbefore")
    if "BOF" in (after, before):
        return 0
    if after == "EOF" or not (after or before):
        return len(lines)
    anchor, text = re.compile(after or before or ""), "".join(lines)
    if edit["kind"] == "block" and anchor.flags & re.MULTILINE:
        match = anchor.search(text)
        index = text.count("\n", 0, match.end() if after else match.start()) if match else None
    else:
        index = _find(lines, anchor.search, edit.get("firstmatch", False))
    return len(lines) if index is None else index + bool(after)


def _with_line(text: str, edit: Edit) -> Edited:
    lines, line, selects = _lines(text), edit["line"], _selector(edit)
    index = _find(lines, selects, edit.get("firstmatch", False))
    if edit.get("backrefs"):
        if index is None:
            return text, 0
        line = selects(lines[index]).expand(line)
    elif index is None:
        index = _find(lines, _is_line(line))
    if index is None:
        return _inserted(lines, _insertion_point(lines, edit), [_ended(line)]), 0
    keeps_return = lines[index].endswith("\r\n") and not line.endswith(("\r", "\n"))
    lines[index] = line + "\r\n" if keeps_return else _ended(line)
    return "".join(lines), 1


def _without_lines(text: str, edit: Edit) -> Edited:
    lines, selects = _lines(text), _selector(edit)
    kept = [line for line in lines if not selects(line)]
    return "".join(kept), len(lines) - len(kept)


def _with_block(text: str, edit: Edit) -> Edited:
    """An empty block takes its markers away too."""
    lines = _lines(text)
    begin, end = (_find(lines, _is_line(edit[marker])) for marker in ("begin", "end"))
    if begin is None or end is None:
        index, count = _insertion_point(lines, edit), 0
    else:
        index, count = min(begin, end), 1
        del lines[index : max(begin, end) + 1]
    if not edit["block"]:
        return "".join(lines), count
    block = [_ended(edit[part]) for part in ("begin", "block", "end")]
    if edit.get("prepend_newline") and index and lines[index - 1] != "\n":
        block.insert(0, "\n")
    if edit.get("append_newline") and index < len(lines) and lines[index] != "\n":
        block.append("\n")
    return _inserted(lines, index, block), count


def _with_replacements(text: str, edit: Edit) -> Edited:
    after, before = edit.get("after") or "", edit.get("before") or ""
    # Anchored where it can be: a search for ".*before" from every position would take quadratic time.
    start, middle = after or r"\A", ".*?" if after and before else ".*"
    section = re.search(f"{start}(?P<section>{middle}){before}", text, re.DOTALL)
    if not section:
        return text, 0
    new, count = re.subn(edit["regexp"], edit["replace"], section.group("section"), flags=re.MULTILINE)
    return text[: section.start("section")] + new + text[section.end("section") :], count


_EDITS = {"line": _with_line, "no_line": _without_lines, "block": _with_block, "replace": _with_replacements}


def edited(content: bytes, edit: Edit) -> Tuple[bytes, int]:
    """Bytes that are not UTF-8 stay. So do the line ends of a CRLF file, unless the edit speaks of them."""
    encoding = edit.get("encoding", "utf-8")
    text = content.decode(encoding, "surrogateescape")
    speaks_of_returns = any(re.search(r"\r|(?<!\\)\\r", str(value)) for value in edit.values())
    is_crlf = 0 < text.count("\r\n") == text.count("\n") and not speaks_of_returns
    old = text.replace("\r\n", "\n") if is_crlf else text
    new, count = _EDITS[edit["kind"]](old, edit)
    if new == old:
        return content, count
    return (new.replace("\n", "\r\n") if is_crlf else new).encode(encoding, "surrogateescape"), count

"""Lookups that read the controller's files."""

import glob
import grp
import os
import pwd
import re
import secrets
import stat
import string
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from jetprov.errors import InputError
from jetprov.parsing.values import parse_boolean
from jetprov.parsing.yaml_loader import read_text
from jetprov.redaction import hide
from jetprov.templating.collection_filters import flatten
from jetprov.templating.lookup_context import Caller

_STATES = {stat.S_IFDIR: "directory", stat.S_IFLNK: "link", stat.S_IFREG: "file"}
_ALPHABETS = ("ascii_letters", "ascii_lowercase", "ascii_uppercase", "digits", "hexdigits", "punctuation")


def _find(caller: Caller, name: object, subfolder: str = "files", kind: str = "file") -> Path:
    candidates = list(caller.candidates(str(name), subfolder))
    for candidate in filter(os.path.isfile if kind == "file" else os.path.isdir, candidates):
        return candidate
    raise InputError(
        f"lookup cannot find the {kind} '{name}'", None, f"Tried {', '.join(map(str, candidates))}."
    )


def _file(caller: Caller, terms: list[Any], lstrip: bool = False, rstrip: bool = True) -> list[str]:
    texts = [read_text(_find(caller, term)) for term in terms]
    texts = [text.lstrip() if lstrip else text for text in texts]
    return [text.rstrip() if rstrip else text for text in texts]


def _template(
    caller: Caller,
    terms: list[Any],
    template_vars: Mapping[str, object] | None = None,
    convert_data: bool = False,
    **syntax: Any,
) -> list[str]:
    if convert_data:
        raise InputError("a template gives text", None, "Leave out convert_data, and add `| from_yaml`.")
    scope = caller.scope.child(template_vars or {})
    return [scope.render_file(_find(caller, term, "templates"), **syntax) for term in terms]


def _fileglob(caller: Caller, terms: list[Any]) -> list[str]:
    """Only the last part of a pattern has wildcards, and the first folder with a match answers."""
    found: list[str] = []
    for folder, pattern in (os.path.split(str(term)) for term in flatten(terms)):
        places = (glob.escape(str(place)) for place in caller.candidates(folder))
        matches = (sorted(filter(os.path.isfile, glob.glob(f"{place}/{pattern}"))) for place in places)
        found += next(filter(None, matches), [])
    return found


def _first_found(caller: Caller, terms: list[Any], **options: Any) -> list[str]:
    wishes = [term if isinstance(term, Mapping) else {**options, "files": term} for term in flatten(terms)]
    tried = []
    for wish in wishes or [options]:
        if unknown := wish.keys() - {"files", "paths", "skip"}:
            raise InputError(f"first_found takes files, paths and skip, not '{unknown.pop()}'")
        for folder in _names(wish.get("paths"), "[,:;]") or [""]:
            for name in _names(wish.get("files"), "[,;]"):
                tried.append(os.path.join(folder, name))
                for path in filter(os.path.exists, caller.candidates(tried[-1], caller.subfolder)):
                    return [str(path)]
    if any(parse_boolean(wish.get("skip")) for wish in (options, *wishes)):
        return []
    remedy = "Add `skip: true` if that is all right."
    raise InputError(f"first_found found none of: {', '.join(tried)}", None, remedy)


def _names(written: object, separators: str) -> list[str]:
    return [name for entry in flatten([written]) for name in re.split(separators, str(entry)) if name]


def _filetree(caller: Caller, terms: list[Any]) -> list[dict[str, Any]]:
    """Of the entries that several trees have, the first tree's."""
    entries: dict[str, dict[str, Any]] = {}
    for term in flatten(terms):
        root = _find(caller, term, kind="folder")
        for path in _walk(root):
            entry = {"root": os.path.join(root, "") if term.endswith("/") else str(root), **_entry(path)}
            entry["path"] = str(path.relative_to(root))
            entries.setdefault(entry["path"], entry)
    return list(entries.values())


def _walk(root: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(root):
        folders.sort()
        yield from (Path(folder, name) for name in (*folders, *sorted(files)))


def _entry(path: Path) -> dict[str, Any]:
    status = path.lstat()
    state = _STATES.get(stat.S_IFMT(status.st_mode))
    if state is None:
        raise InputError(f"{path} is neither a file, a folder nor a link")
    entry: dict[str, Any] = {"state": state, "mode": f"0{stat.S_IMODE(status.st_mode):03o}"}
    entry |= {"size": status.st_size, "mtime": status.st_mtime, "ctime": status.st_ctime}
    entry |= {"uid": status.st_uid, "gid": status.st_gid, "owner": status.st_uid, "group": status.st_gid}
    with suppress(KeyError):
        entry["owner"] = pwd.getpwuid(status.st_uid).pw_name
    with suppress(KeyError):
        entry["group"] = grp.getgrgid(status.st_gid).gr_name
    if state != "directory":
        entry["src"] = os.readlink(path) if state == "link" else str(path)
    return entry


def _password(caller: Caller, terms: list[Any], **options: Any) -> list[str]:
    found = []
    for name, *words in (str(term).split() for term in terms):
        written = options | dict(word.partition("=")[::2] for word in words)
        found.append(_kept_password(caller.folders[-1] / os.path.expanduser(name), **written))
    hide(found)
    return found


def _kept_password(path: Path, length: int | str = 20, chars: object = "ascii_letters,digits,.:-_") -> str:
    alphabet = "".join(getattr(string, name) if name in _ALPHABETS else name for name in _names(chars, ","))
    password = "".join(secrets.choice(alphabet) for _ in range(int(length)))
    if path == Path(os.devnull):
        return password
    if not path.exists():
        import tempfile

        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Linked into place once it is whole: of boards that ask at once, all get the first one's.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as aside, suppress(FileExistsError):
            print(password, file=aside, flush=True)
            os.link(aside.name, path)
    return read_text(path).rstrip().partition(" salt=")[0]


LOOKUPS: dict[str, Callable[..., list[Any]]] = {
    "file": _file,
    "fileglob": _fileglob,
    "filetree": _filetree,
    "first_found": _first_found,
    "password": _password,
    "template": _template,
    "unvault": lambda caller, terms: _file(caller, terms, rstrip=False),
}

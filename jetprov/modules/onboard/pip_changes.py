"""Runs pip on the board, under Python 3.6 or later, and notes what it changed so that this can be undone.

Only pip knows which dependencies it will bring, and packages that someone installs later are no part of the
change. A package is known by the path of its metadata. The pip that undoes a change may be another than the
one that made it, and they differ in how they spell names and in which packages they call local.
"""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from typing import Any, Dict, Iterator, List, Sequence

_FORMAT = 2
_OF_DPKG = re.compile(r"/usr/lib/python3[.\d]*/dist-packages(?=/)")
_NVIDIA_VERSION = re.compile(r"[+.]nv\d\d")
# PyPI's package of the second name has the same files, and no code for a Jetson's GPU.
_RIVALS = {"onnxruntime-gpu": "onnxruntime"}
_SAVED = ".before-pip"


def normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _entries(folder: str) -> List[str]:
    return [os.path.join(folder, name) for name in os.listdir(folder)] if os.path.isdir(folder) else []


def _metadata(name: str, folder: str) -> str:
    for path in sorted(_entries(folder)):
        stem = re.fullmatch(r"(.+?)(-\d.*)?\.(dist|egg)-info", os.path.basename(path))
        if stem and normalized(stem.group(1)) == name:
            return path
    return os.path.join(folder, "")


class Pip:
    def __init__(self, command: Sequence[str]) -> None:
        self._command = [os.path.expanduser(word) for word in command]

    def run(self, *words: str) -> int:
        with self._keeping_files_of_dpkg():
            return subprocess.call([*self._command, *words], stdin=subprocess.DEVNULL)

    def ask(self, *words: str, check: bool = True) -> str:
        argv, pipe = [*self._command, *words], subprocess.PIPE
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe)
        if check and done.returncode:
            sys.exit(f"pip {words[0]} failed: {done.stderr.decode('utf-8', 'replace')}")
        return done.stdout.decode("utf-8", "replace")

    def installed(self, *flags: str) -> Dict[str, Dict[str, str]]:
        """The version and the metadata's path of each package that Python would import."""
        # With -v, pip may log lines of its own around the list.
        lines = self.ask("list", "-v", "--format=json", *flags).splitlines()
        rows = {normalized(row["name"]): row for line in lines if line[:1] == "[" for row in json.loads(line)}
        if any("location" not in row for row in rows.values()):  # pip 9, as on Ubuntu 18.04
            shown = self.ask("show", *(row["name"] for row in rows.values()))
            for name, folder in re.findall(r"^Name: (\S+)$(?:\n.*)*?\nLocation: (.*)$", shown, re.M):
                rows[normalized(name)]["location"] = folder
        return {
            name: {"version": row["version"], "path": _metadata(name, row["location"])}
            for name, row in rows.items()
        }

    @contextlib.contextmanager
    def _keeping_files_of_dpkg(self) -> Iterator[None]:
        """Ubuntu's pip only hides a package of apt's. The pip from PyPI deletes it, so it is put back."""
        in_reach = self.installed("--local").values() if os.geteuid() == 0 else []
        folders = {found.group() for found in (_OF_DPKG.match(one["path"]) for one in in_reach) if found}
        for folder in folders:
            subprocess.check_call(["cp", "-alT", folder, folder + _SAVED])
        try:
            yield
        finally:
            restore_files_of_dpkg()


def restore_files_of_dpkg() -> None:
    for python in filter(re.compile(r"/usr/lib/python3[.\d]*").fullmatch, _entries("/usr/lib")):
        folder = os.path.join(python, "dist-packages")
        if os.path.isdir(folder + _SAVED):
            _move_missing(folder + _SAVED, folder)
            shutil.rmtree(folder + _SAVED)


def _move_missing(saved: str, folder: str) -> None:
    for source in _entries(saved):
        target = os.path.join(folder, os.path.basename(source))
        if not os.path.lexists(target):
            os.rename(source, target)
        elif not os.path.islink(source):
            _move_missing(source, target)


def nvidia_builds(installed: Dict[str, Dict[str, str]], named: Sequence[str]) -> Dict[str, str]:
    """A constraint for each package that must stay as it is, by name."""
    constraints = {}
    for name, one in installed.items():
        is_tensorrt = name.startswith("tensorrt") and _OF_DPKG.match(one["path"])
        if is_tensorrt or _NVIDIA_VERSION.search(one["version"]):
            constraints[name] = f"{name}=={one['version']}"
        if name in _RIVALS and _RIVALS[name] not in installed:
            constraints[_RIVALS[name]] = f"{_RIVALS[name]}<0"
    return {name: text for name, text in constraints.items() if name not in named}


def _write(path: str, note: Dict[str, Any]) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path + ".new", "w") as file:
        json.dump(note, file)
        file.flush()
        os.fsync(file.fileno())
    os.rename(path + ".new", path)
    folder = os.open(os.path.dirname(path), os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


def _completed(note: Dict[str, Any], after: Dict[str, Dict[str, str]]) -> Dict[str, Any]:
    """`removed` has former versions by name, and `added` the new packages."""
    seen = {*note["seen"], *(one["path"] for one in note["before"].values())}
    removed = {
        name: one["version"]
        for name, one in note["before"].items()
        if not os.path.exists(one["path"]) and not _OF_DPKG.match(one["path"])
    }
    added = {
        name: one
        for name, one in after.items()
        if one["path"] not in seen and not _OF_DPKG.match(one["path"])
    }
    return {"format": _FORMAT, "removed": removed, "added": added}


def _unmet(pip: Pip, added: Sequence[str], kept: Sequence[str]) -> List[str]:
    """Before version 20.3, pip lets a constraint win over what a package needs, and reports success."""
    pattern = r"^((\S+) \S+ (?:has requirement|requires) ([\w.-]+).*)$"
    problems = re.findall(pattern, pip.ask("check", check=False), re.M)
    return [line for line, name, need in problems if normalized(name) in added and normalized(need) in kept]


def change(pip: Pip, path: str, named: Any, words: List[str]) -> int:
    """`named` has the packages that the task asks for. It is None where pip brings no others."""
    before = pip.installed()
    folders = {os.path.dirname(one["path"]) for one in before.values()}
    seen = [entry for folder in folders for entry in _entries(folder) if entry.lower().endswith("-info")]
    note: Dict[str, Any] = {"format": _FORMAT, "before": before, "seen": seen}
    _write(path, note)
    kept = {} if named is None else nvidia_builds(before, named)
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as constraints:
        print(*kept.values(), sep="\n", file=constraints, flush=True)
        status = pip.run(*words, *(["-c", constraints.name] if kept else []))
    note = _completed(note, pip.installed())
    if note["removed"] or note["added"]:
        _write(path, note)
    else:
        os.remove(path)
    problems = _unmet(pip, list(note["added"]), list(kept)) if kept and note["added"] else []
    if kept and (status or problems):
        advice = (
            f"jetprov keeps NVIDIA's builds ({', '.join(kept.values())}). To change one, name it in the task."
        )
        print(*problems, advice, sep="\n", file=sys.stderr)
    return status or len(problems)


def undo(pip: Pip, path: str, options: List[str]) -> int:
    if not os.path.exists(path):
        return 0
    with open(path) as file:
        note = json.load(file)
    if "added" not in note:  # the change was interrupted
        note = _completed(note, pip.installed())
        _write(path, note)
    former = [f"{name}=={version}" for name, version in note["removed"].items()]
    # An undo may run twice, and must not go on to remove the copy that it uncovered.
    new = [
        name
        for name, one in note["added"].items()
        if name not in note["removed"] and os.path.exists(one["path"])
    ]
    others = [name for name in new if name != "pip"]
    return (
        (len(former) and pip.run("install", "--no-deps", *options, *former))
        or (len(others) and pip.run("uninstall", "--yes", *others))
        or (new.count("pip") and pip.run("uninstall", "--yes", "pip"))
    )


def show(pip: Pip, path: str) -> int:
    """Prints the version that each package of the change has now."""
    if os.path.exists(path):
        with open(path) as file:
            note = json.load(file)
        installed = pip.installed()
        for name in sorted({*note["added"], *note["removed"]}):
            print(name, installed.get(name, {}).get("version", ""))
    return 0


def main(verb: str, settings: str, *words: str) -> int:
    asked = json.loads(settings)
    pip, path = Pip(asked["pip"]), os.path.expanduser(f"~/.jetprov/pip-{_FORMAT}/{asked['note']}.json")
    if verb == "show":
        return show(pip, path)
    if os.geteuid() == 0:  # an interrupted run may have left them aside
        restore_files_of_dpkg()
    return (
        change(pip, path, asked["named"], list(words)) if verb == "change" else undo(pip, path, list(words))
    )


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

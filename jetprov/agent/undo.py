"""Runs the undo steps of one record. It uses the file system only through `backups`."""

import os
import re
from typing import Callable, List, Optional, Set

from . import backups
from .common import Request, native, portable
from .conflicts import Conflict, Judge, Perform, Record, old_file_was_edited

# What `overwrite` may name: the paths where an undo replaces someone else's version, and sets that aside.
_OVERWRITTEN = {"nothing": r"(?!)", "access": r"/etc/|/boot/|.*/\.ssh/", "everything": r""}


class Undo:
    """Leaves out the steps that would destroy someone else's work.

    A step that was left out has `kept`, so that a later undo which may overwrite can still run it.
    """

    def __init__(
        self, request: Request, entry: Record, perform: Perform, kept: str, save: Callable[[], object]
    ) -> None:
        """`kept` is the folder for what is set aside, and `save` writes the record."""
        self._kept, self._save = kept, save
        self._request, self._entry, self._perform = request, entry, perform
        self._steps: List[Request] = entry["undo"]
        self._swept: Set[str] = set()
        self._overwritten = re.compile(_OVERWRITTEN[request.get("overwrite", "nothing")])
        cursor = entry["cursor"]["undo"]
        # After an interruption, what one of the undo's own programs wrote looks like someone else's work.
        programs = [
            step for step in self._steps[: cursor + 1] if step["verb"] == "run" and "kept" not in step
        ]
        self._in_doubt = entry["state"] == "undoing" and bool(programs)
        if request["start"] is None:
            self._reopen()
        is_over = entry["cursor"]["undo"] >= len(self._steps)
        self._conflicts = {} if is_over else Judge(perform).conflicts(entry)
        for index, conflict in self._conflicts.items():
            step = self._steps[index]
            if index >= cursor and conflict.blocks and not self._may_overwrite(step):
                step["kept"] = conflict.subjects

    def _may_overwrite(self, step: Request) -> bool:
        in_doubt = self._in_doubt and step["verb"] == "restore"
        return in_doubt or bool(self._overwritten.match(step.get("path", "")))

    def _reopen(self) -> None:
        """Goes back to the first step that was left out and may now run. The programs after it run again."""
        cursor = self._entry["cursor"]
        due = [
            index
            for index, step in enumerate(self._steps)
            if "kept" in step and self._overwritten.match(step.get("path", ""))
        ]
        for index, step in enumerate(self._steps[: cursor["undo"]]):
            step["done"] = index not in due and (step["verb"] != "run" or "watch" in step)
        for index in due:
            del self._steps[index]["kept"]
        cursor["undo"] = min([cursor["undo"], *due])

    def run(self, index: int) -> None:
        step, conflict = self._steps[index], self._conflicts.get(index)
        if step.get("done"):
            return
        if "kept" in step:
            if old_file_was_edited(step):
                self._set_aside(step["from"], step["path"], "what someone else wrote to the old")
        elif step["verb"] == "restore":
            self._restore(step, conflict)
        elif not conflict or "path" not in step:
            self._perform(step)
        elif backups.fingerprint(backups.path_in(step)):
            theirs = {} if self._request.get("overwrite") == "everything" else conflict.attributes or {}
            self._perform(dict(step, **theirs))
            if theirs:
                self._note(f"{step['path']} keeps the owner or mode that someone else gave it")

    def _restore(self, step: Request, conflict: Optional[Conflict]) -> None:
        path = step["path"]
        if conflict and conflict.blocks and any(name.startswith(path) for name in conflict.subjects):
            self._set_aside(path, path, "someone else's version of")
        self._note(backups.restore(step, self._swept))
        if not conflict or conflict.blocks or not step["from"]:
            return
        if old_file_was_edited(step):
            self._note(f"{path} is back, with what someone else has written to the old file since")
        kinds = {one and one["kind"] for one in (backups.fingerprint(path), self._entry["left_as"][path])}
        if conflict.attributes and kinds == {"file"} and self._request.get("overwrite") != "everything":
            self._perform(dict(conflict.attributes, verb="attributes", path=path))
            self._note(f"{path} is back, and keeps the owner or mode that someone else gave it")

    def _set_aside(self, source: str, path: str, what: str) -> None:
        """Outside the journal, which is pruned."""
        folder = f"{self._request['run']}-{os.urandom(4).hex()}"
        aside = os.path.join(self._kept, folder, os.path.basename(native(path)))
        if backups.set_aside(source, aside):
            self._note(f"{what} {path} is kept as {portable(aside)}")
            self._save()

    def _note(self, text: Optional[str]) -> None:
        notes = self._entry.setdefault("notes", [])
        notes += [text] if text and text not in notes else []

"""`mount`: a line of fstab, and the mount that it describes."""

import posixpath
import re
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import AliasChoices, Field, model_validator

from jetprov.argument_types import AbsolutePath
from jetprov.errors import JetprovError
from jetprov.findings import Finding
from jetprov.modules.contract import Change, Module, Situation
from jetprov.modules.util.config_file import (
    Line,
    SettingsFile,
    SettingsSurvey,
    shell,
    shown_as,
    switch,
    together,
)
from jetprov.modules.util.file_plan import PathSurvey, Placement, Seen
from jetprov.parsing.arguments import Arguments
from jetprov.remote.reader import Reader
from jetprov.remote.reads import ReadText, Resolve
from jetprov.remote.steps import Attributes, Run

_UNMOUNT = '! findmnt --mountpoint "$1" >/dev/null || umount "$1"'
_MOUNT = 'findmnt --mountpoint "$1" >/dev/null || mount -t "$3" -o "$4" -- "$2" "$1"'
_DEFAULTS = ("", "", "auto", "defaults", "0", "0")
# A device, an image or a folder to bind. systemd boots on without a network share or a swap area.
_LOCAL = re.compile(r"/(?!/)|(PART)?(UUID|LABEL)=")


class MountArguments(Arguments):
    path: Line = Field(validation_alias=AliasChoices("path", "name"), description="The mount point.")
    state: Literal[
        "mounted", "present", "unmounted", "remounted", "ephemeral", "absent", "absent_from_fstab"
    ] = Field(
        description="`present` and `absent_from_fstab` touch only the file; `unmounted`, `remounted` and "
        "`ephemeral` only the mount."
    )
    src: Line | None = Field(None, description="The device, or what else is mounted.")
    fstype: Line | None = Field(None, description="The file system.")
    opts: Line | None = Field(None, description="The options. Passwords in them are not shown.")
    dump: int = Field(0, ge=0, description="The fifth column.")
    passno: int = Field(0, ge=0, description="The order of checking at boot.")
    boot: bool = Field(True, description="When false, `noauto` is added.")
    fstab: AbsolutePath = Field("/etc/fstab", description="The file.")

    @model_validator(mode="after")
    def _complete(self) -> "MountArguments":
        if self.state in ("mounted", "present", "ephemeral") and not (self.src and self.fstype):
            raise ValueError(f"'state: {self.state}' needs 'src' and 'fstype'")
        if not self.path or (
            self.state not in ("present", "absent", "absent_from_fstab") and self.path[0] != "/"
        ):
            raise ValueError("give the mount point's absolute path")
        if self.state.startswith("absent") and not self.path.strip("/"):
            raise ValueError("refusing to remove the root file system; is a variable in the path empty?")
        if re.fullmatch(r"[A-Z]+=\W*|/dev/", self.src or ""):
            raise ValueError("'src' names no device; is a variable in it empty?")
        if re.search(r"(^|,)\s|\s(,|$)", self.opts or ""):
            raise ValueError("write 'opts' with no space around its commas")
        return self


@dataclass(frozen=True)
class _State:
    fstab: SettingsFile
    # The kernel's line for the mount point, in fstab's columns.
    mounted: list[str] | None
    seen: Seen


def _columns(line: str) -> list[str]:
    words = [] if line.lstrip().startswith("#") else line.split()
    words = [re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), word) for word in words]
    return [*words, *_DEFAULTS[len(words) :]][:6]


def _line(columns: list[str]) -> str:
    return " ".join(re.sub(r"[\s\\]", lambda found: f"\\{ord(found[0]):03o}", word) for word in columns)


def _shown(text: str) -> str:
    return re.sub(r"\b(pass|password|secret)=[^,\s]*", r"\1=***", text)


class Mount(Module[MountArguments, _State]):
    """Keeps a line of `/etc/fstab`, and mounts or unmounts it."""

    name = "mount"
    Arguments = MountArguments

    @property
    def _path(self) -> str:
        return posixpath.normpath(self.arguments.path)

    def observe(self, board: Reader, situation: Situation) -> _State:
        fstab, table = SettingsSurvey(board, self.arguments.fstab), board.ask(ReadText("/proc/self/mounts"))
        if not self._path.startswith("/"):
            return _State(fstab.file(), None, {})
        real, folders = board.ask(Resolve(self._path, to_write=True)), PathSurvey(board, folders=[self._path])
        mounts = [row for row in map(_columns, (table.value or "").splitlines()) if row[1] == real.value]
        return _State(fstab.file(), mounts[-1] if mounts else None, folders.seen())

    def diff(self, state: _State, situation: Situation) -> Change:
        wanted, path, new = self.arguments.state, self._path, self._wanted()
        old = next((_columns(line) for line in state.fstab.lines if self._is_own(line)), None)
        parts = []
        if wanted in ("unmounted", "absent") and state.mounted:
            parts.append(self._unmounted(state.mounted, old))
        if wanted in ("present", "mounted", "absent", "absent_from_fstab"):
            parts.append(
                self._saved(state.fstab, old, None if wanted.startswith("absent") else new, situation)
            )
        if wanted == "absent" and (found := state.seen.get(path)):
            # A mount hides the owner and mode of the folder below it.
            known = [] if state.mounted else [f"-m{found.mode:o}", f"-o{found.uid}", f"-g{found.gid}"]
            back = Run(["install", "-d", *known, path] if known else ["mkdir", "-p", path])
            parts.append(switch("folder", "present", "absent", Run(["rmdir", path]), back))
        if wanted in ("mounted", "ephemeral") and not state.mounted:
            placement = Placement(state.seen)
            if not state.seen.get(path):
                placement.folder(path, Attributes())
            # By way of the file, so that a password among the options stays off the command line.
            step = (
                _mount(new)
                if wanted == "ephemeral"
                else Run(["mount", "--fstab", self.arguments.fstab, path])
            )
            parts += [placement.change(path), switch("mounted", False, True, step, _unmount(path))]
        elif wanted == "remounted" or (
            state.mounted and (wanted == "ephemeral" or (wanted == "mounted" and old != new))
        ):
            parts.append(self._remounted(state.mounted, old, new))
        return replace(together(*parts, path=path), result={"name": path, "src": new[0], "fstype": new[2]})

    def _wanted(self) -> list[str]:
        wanted = self.arguments
        options = (wanted.opts or "defaults").split(",")
        options += ["noauto"] * (not wanted.boot and "noauto" not in options)
        return [
            wanted.src or "",
            self._path,
            wanted.fstype or "",
            ",".join(options),
            str(wanted.dump),
            str(wanted.passno),
        ]

    def _is_own(self, line: str) -> bool:
        source, path, *_ = _columns(line)
        # Swap areas share a name in place of a mount point.
        same_source = path.startswith("/") or self.arguments.src in (None, source)
        return bool(path) and posixpath.normpath(path) == self._path and same_source

    def _saved(
        self, file: SettingsFile, old: list[str] | None, new: list[str] | None, situation: Situation
    ) -> Change:
        if new == old:
            return Change()
        place = next((index for index, line in enumerate(file.lines) if self._is_own(line)), len(file.lines))
        lines = [line for line in file.lines if not self._is_own(line)]
        lines[place:place] = [_line(new)] if new else []
        change = file.with_lines(lines, situation)
        texts = {path: (_shown(before), _shown(after)) for path, (before, after) in change.texts.items()}
        change = shown_as(
            replace(change, texts=texts), "fstab", *(row and _shown(_line(row)) for row in (old, new))
        )
        if (
            new
            and _LOCAL.match(new[0])
            and new[2] != "swap"
            and new[1] != "/"
            and not {"nofail", "noauto"} & set(new[3].split(","))
        ):
            message = f"the board will not finish booting if {new[0]} is ever missing"
            finding = Finding("mount-blocks-boot", "warning", message, "Add nofail to the mount's 'opts'.")
            return replace(change, findings=[finding])
        return change

    def _unmounted(self, mounted: list[str], saved: list[str] | None) -> Change:
        if saved and mounted[2] not in ("tmpfs", "ramfs"):
            again = 'findmnt --mountpoint "$2" >/dev/null || mount --fstab "$1" "$2"'
            undo = shell(again, self.arguments.fstab, self._path, label="mount")
            return switch("mounted", True, False, _unmount(self._path), undo)
        why = "Only a mount that is in fstab, and not held in memory, can be brought back."
        return replace(switch("mounted", True, False, _unmount(self._path), None), if_not_undoable=why)

    def _remounted(self, mounted: list[str] | None, old: list[str] | None, new: list[str]) -> Change:
        if not mounted:
            raise JetprovError(f"nothing is mounted at {self._path}", "Use 'state: mounted'.")
        wanted = self.arguments
        if wanted.state == "mounted" and old and [old[0], old[2]] != [new[0], new[2]]:
            remedy = "Add a task with 'state: unmounted' before this one."
            raise JetprovError(
                f"{self._path} is in use by {old[0]}, and a remount cannot change that", remedy
            )
        extra = f",{wanted.opts}" if wanted.opts and wanted.state != "mounted" else ""
        step = Run(
            ["mount", "--fstab", wanted.fstab, "-o", f"remount{extra}", self._path], label="mount -o remount"
        )
        # Without `bind`, the options would go to the file system that the folder is from.
        bound = {"bind", "rbind"}.intersection(f"{new[3]},{old[3] if old else ''}".split(","))
        options = ["remount", *["bind"] * bool(bound), mounted[3]]
        # Given a source too, mount leaves fstab unread. Ubuntu 18.04's has no flag for that.
        undo = replace(step, argv=["mount", "-o", ",".join(options), "--", mounted[0], self._path])
        return replace(switch("mounted", True, "again", step, undo), converges=wanted.state == "mounted")


def _mount(columns: list[str]) -> Run:
    return shell(_MOUNT, columns[1], columns[0], columns[2], columns[3], label="mount")


def _unmount(path: str) -> Run:
    return shell(_UNMOUNT, path, label="umount")

"""`fetch`: a file of the board, kept on the controller."""

import hashlib
import posixpath
from collections.abc import Iterator
from pathlib import Path

from pydantic import Field

from jetprov.argument_types import AnyPath
from jetprov.errors import InputError, JetprovError
from jetprov.files import replacing
from jetprov.modules.build_context import BuildContext
from jetprov.modules.contract import Change, MissingPrerequisite, Module, Situation, Sources
from jetprov.parsing.arguments import Arguments
from jetprov.remote.file_reads import Inode, ReadPiece, Status
from jetprov.remote.reader import Reader
from jetprov.remote.steps import Step

_LARGEST = 16 << 30
_PIECE = 8 << 20


class FetchArguments(Arguments):
    src: AnyPath = Field(description="A file of up to 16 GiB on the board.")
    dest: AnyPath = Field(description="A folder on the controller. The file becomes `DEST/HOST/SRC`.")
    flat: bool = Field(False, description="`dest` is the file itself or, with a final `/`, its folder.")
    fail_on_missing: bool = Field(True, description="When false, a file that cannot be read is passed over.")
    validate_checksum: bool = Field(
        True, description="Fail if the file changes on the way. A log that only grows is cut where it was."
    )


def place_below(folder: Path, host: str | None, src: str) -> Path:
    """A board may have chosen `src`, and a dynamic inventory `host`. Neither can lead out of the folder."""
    if host is not None and (host in ("", ".", "..") or "/" in host or "\0" in host):
        raise JetprovError(f"the host name {host!r} cannot be the name of a folder", "Use 'flat: true'.")
    parts = [part for part in posixpath.normpath(src).split("/") if part not in ("", ".")]
    if ".." in parts or not parts:
        raise JetprovError(f"{src!r} would be saved outside {folder}", "Give the absolute path of a file.")
    return folder / parts[-1] if host is None else folder.joinpath(host, *parts)


def _sha1(path: Path) -> str:
    digest = hashlib.sha1()
    with path.open("rb") as file:
        while chunk := file.read(1 << 18):
            digest.update(chunk)
    return digest.hexdigest()


class Fetch(Module[FetchArguments, Inode | None]):
    """Copies a file from the board to the controller, unless that has it. Only `apply` writes it."""

    name = "fetch"
    Arguments = FetchArguments
    # A later task may send the file on.
    reads_ahead = False

    def __init__(self, arguments: FetchArguments, sources: Sources) -> None:
        super().__init__(arguments, sources)
        self._path = Path(str(sources.evaluate("playbook_dir")), Path(arguments.dest).expanduser())
        # It may be built from what a board has said, such as its host name.
        if ".." in Path(arguments.dest.lstrip("./")).parts:
            remedy = "Write the path with no '..' but at its start."
            raise InputError(f"'{arguments.dest}' leads out of its folder", sources.origin_of("dest"), remedy)
        if not arguments.flat or arguments.dest.endswith("/"):
            host = None if arguments.flat else str(sources.evaluate("inventory_hostname"))
            self._path = place_below(self._path, host, arguments.src)
        self._fetched: str | None = None

    def observe(self, board: Reader, situation: Situation) -> Inode | None:
        return board.get(Status(self.arguments.src, follow=True, algorithm="sha1"))

    def diff(self, state: Inode | None, situation: Situation) -> Change:
        src, path = self.arguments.src, self._path
        result = {"dest": str(path), "file": src}
        if self._fetched:
            return Change(
                result={**result, "changed": True, "checksum": self._fetched}, message=f"saved as {path}"
            )
        if state is None or state.checksum is None:
            problem = f"{src} does not exist" if state is None else f"{src} is not a file that can be read"
            if self.arguments.fail_on_missing:
                raise MissingPrerequisite(problem)
            return Change(message=problem, result={"file": src, "msg": problem})
        if state.size > _LARGEST:
            raise JetprovError(f"{src} is larger than the limit of {_LARGEST >> 30} GiB")
        if path.is_dir():
            raise JetprovError(f"{path} is a folder", "With 'flat', end 'dest' with a slash to save into it.")
        try:
            if path.is_file() and _sha1(path) == state.checksum:
                return Change(result={**result, "checksum": state.checksum})
        except OSError as error:
            raise JetprovError(f"cannot read {path}: {error.strerror}") from None
        # A copy that the controller lacks is no drift of the board's.
        return Change(
            steps=[Step()],
            undo=[],
            needs_procuring=True,
            touches_inference=False,
            predictable=False,
            results_from_running=True,
        )

    def procure(self, state: Inode | None, workshop: BuildContext) -> None:
        assert state
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            # What is private on the board stays so.
            with replacing(self._path, 0o666 if state.mode & 0o044 else 0o600) as aside:
                with aside.open("wb") as file:
                    file.writelines(self._pieces(workshop, state))
                checksum = _sha1(aside)
                if self.arguments.validate_checksum and checksum != state.checksum:
                    remedy = "Run again, or add 'validate_checksum: false'."
                    raise JetprovError(f"{self.arguments.src} changed while it was fetched", remedy)
        except OSError as error:
            raise JetprovError(f"cannot write {self._path}: {error.strerror}") from None
        self._fetched = checksum

    def _pieces(self, workshop: BuildContext, found: Inode) -> Iterator[bytes]:
        # Files in /proc and /sys do not know their size.
        size = found.size if found.blocks or found.size > _PIECE else _PIECE
        for start in range(0, size, _PIECE):
            workshop.doing(f"fetching {self.arguments.src}: {start * 100 // size}%")
            yield workshop.reader.get(ReadPiece(self.arguments.src, start, min(_PIECE, size - start)))

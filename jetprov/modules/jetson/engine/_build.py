"""Builds an engine on one board, and keeps it on the controller for the others of its kind."""

import base64
import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from jetprov.errors import JetprovError, UnreadableOutput
from jetprov.facts.in_container import Place
from jetprov.files import replacing
from jetprov.modules.build_context import BuildContext
from jetprov.modules.jetson.engine._metadata import Recipe, Record, parse_record
from jetprov.remote.content import Content
from jetprov.remote.reader import Reader
from jetprov.remote.reads import SLOW_SECONDS, Query, Resolve, Stat
from jetprov.remote.steps import Remove, Run, Write
from jetprov.tensorrt import layers, trtexec

# The lock and the kept log let a later run take over a build that went on without its controller.
_BUILD = """
cd "$1" && shift && exec 9>lock && flock 9 || exit
grep -qs '^&&&& PASSED' build.log && [ -s engine ] || "$@" 2>&1 | tee build.log
exit 0
"""
_TELLING_LINES = rf"{layers.PLACEMENT_LINES}|^&&&& |\[E\] "
_CHUNK = 2 << 20
_CHUNKS_A_TRIP = 8


class EngineCache:
    def __init__(self, folder: Path, recipe: Recipe) -> None:
        self.engine = folder / "engines" / f"{recipe.key}.engine"
        self._record = self.engine.with_suffix(".json")

    def record(self) -> Record | None:
        """None unless the engine is there too, and whole."""
        try:
            record = parse_record(self._record.read_bytes())
            return record if record and Content.of_file(self.engine).sha256 == record.sha256 else None
        except OSError:
            return None

    def store(self, record: Record, chunks: Iterable[bytes]) -> None:
        try:
            for folder in reversed(self.engine.parents[:3]):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with replacing(self.engine) as aside, aside.open("wb") as file:
                file.writelines(chunks)
            with replacing(self._record) as aside:
                aside.write_bytes(record.model_dump_json().encode())
        except OSError as error:
            raise JetprovError(f"cannot keep the engine in {self.engine.parent}: {error}") from None


class Build:
    def __init__(self, workshop: BuildContext, recipe: Recipe) -> None:
        self._workshop = workshop
        self._recipe = recipe
        self.folder = workshop.reader.get(Resolve(f"~/.cache/jetprov/build-{recipe.key}"))
        self.engine = f"{self.folder}/engine"

    def run(self, program: str, model: Content | str, timeout: float, place: Place | None) -> Record:
        """`model` is a file of the controller, or a path on the board."""
        workshop, folder = self._workshop, self.folder
        path = model if isinstance(model, str) else f"{folder}/model.onnx"
        command = [program, f"--onnx={path}", f"--saveEngine={self.engine}", *self._recipe.flags]
        build = Run(command, timeout)
        if place:
            readable = (*place.readable, *([model] if isinstance(model, str) else []))
            build = replace(place, readable=readable, writable=(folder,)).program(build)
        workshop.perform(
            [
                Run(["mkdir", "-p", "-m", "700", "--", folder]),
                *([] if isinstance(model, str) else [Write(path, model)]),
                Run(
                    ["sh", "-c", _BUILD, "sh", folder, *build.argv],
                    timeout,
                    environment=build.environment,
                    label="the build",
                    log=f"{folder}/out",
                ),
            ]
        )
        telling = workshop.reader.ask(Query(["grep", "-aE", "-A1", _TELLING_LINES, f"{folder}/build.log"]))
        ending = workshop.reader.ask(Query(["tail", "-n", "5", f"{folder}/build.log"]))
        built = workshop.reader.get(Stat(self.engine, digest=True))
        said = telling.value.answer("reading the build's log", codes=(0, 1))
        # A good build may log errors for the tactics that it skips.
        if trtexec.parse_log(said).verdict != "PASSED" or not built or not built.sha256:
            has_errors = bool(trtexec.parse_log(said).errors)
            raise trtexec.TensorrtFailed("the build failed", said if has_errors else ending.value.output)
        placed = layers.parse_build_log(said) if any("--useDLACore" in flag for flag in command[3:]) else None
        return Record(
            recipe=self._recipe,
            sha256=built.sha256,
            size=built.size,
            loadables=placed.loadables if placed else None,
            gpu_layers=list(placed.on_gpu) if placed else [],
        )

    def download(self, record: Record) -> Iterator[bytes]:
        digest = hashlib.sha256()
        numbers = range(-(-record.size // _CHUNK))
        for first in numbers[::_CHUNKS_A_TRIP]:
            self._workshop.doing(f"fetching the engine: {first * _CHUNK * 100 // record.size}%")
            for chunk in _chunks(self._workshop.reader, self.engine, numbers[first : first + _CHUNKS_A_TRIP]):
                digest.update(chunk)
                yield chunk
        if digest.hexdigest() != record.sha256:
            raise JetprovError("the engine changed while it was fetched from the board")

    def clear(self) -> None:
        self._workshop.perform([Remove(self.folder)])


def _chunks(board: Reader, path: str, numbers: range) -> Iterator[bytes]:
    script = f'dd if="$1" bs={_CHUNK} skip="$2" count=1 iflag=fullblock status=none | base64 -w0'
    for reply in [board.ask(Query(["sh", "-c", script, "sh", path, str(n)], SLOW_SECONDS)) for n in numbers]:
        text = reply.value.answer("fetching the engine")
        try:
            yield base64.b64decode(text, validate=True)
        except ValueError:
            raise UnreadableOutput("a piece of the engine", text) from None

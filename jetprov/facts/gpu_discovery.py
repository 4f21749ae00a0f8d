"""What uses a board's GPU, found without being told: engines, libraries and running services."""

import base64
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from jetprov.cuda.binaries import GpuCode
from jetprov.cuda.compute_cache import UnknownFormat, ptx_maker
from jetprov.cuda.fatbin import Corrupt
from jetprov.errors import Unreadable, UnreadableOutput
from jetprov.facts.gpu_code import code_of
from jetprov.facts.onboard_calls import Call
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Query
from jetprov.tensorrt.plan_header import Header, parse_header

# TensorRT can crash when Python frees its objects, so the program ends without that.
_ASK_TENSORRT = """
import os, sys
def answer(*words):
    print("\\nanswer:", *words, flush=True)
    os._exit(0)
try:
    import tensorrt
except Exception as error:
    if isinstance(error, ModuleNotFoundError) and error.name == "tensorrt":
        answer("absent")
    answer("broken", type(error).__name__ + ":", *str(error).splitlines()[-1:])
runtime = tensorrt.Runtime(tensorrt.Logger()) if sys.argv[1] == "dla" else None
answer("cores", getattr(runtime, "num_DLA_cores", ""))
"""


@dataclass(frozen=True)
class Engine:
    header: Header
    size: int


@dataclass(frozen=True)
class ServiceCache:
    root: str
    # The index, or the folder in which it would be made, if the service cannot write that.
    unwritable: str | None = None
    index: bytes = b""
    # How many entries of compiled PTX each driver build and GPU has left.
    makers: Mapping[tuple[str, int], int] = field(default_factory=dict)
    # Entries that do not begin as those of a known format do.
    unknown: int = 0


@dataclass(frozen=True)
class GpuService:
    """A process of a service; or, with nothing `loaded`, an idle service that has a cache."""

    unit: str
    user: str
    # Only the variables that the cache depends on.
    environment: Mapping[str, str]
    loaded: Sequence[str]
    cache: ServiceCache | None

    @property
    def library_path(self) -> tuple[str, ...]:
        return tuple(filter(None, self.environment.get("LD_LIBRARY_PATH", "").split(":")))


@dataclass(frozen=True)
class Census:
    engines: Mapping[str, Engine] = field(default_factory=dict)
    code: Mapping[str, GpuCode] = field(default_factory=dict)
    services: Sequence[GpuService] = ()
    # Why the search may have missed files, and why some libraries could not be read.
    gaps: Sequence[str] = ()
    unreadable: Sequence[str] = ()
    as_root: bool = True


@dataclass(frozen=True)
class TensorrtView:
    """What TensorRT's Python bindings say."""

    has_bindings: bool = True
    import_error: str = ""
    # None where they were not asked, or are too old to tell.
    dla_cores: int | None = None


class CensusSurvey:
    def __init__(self, reader: Reader, folders: Sequence[str], as_root: bool) -> None:
        self._as_root = as_root
        self._answer = reader.ask(Call("census.take", [list(folders)], "search the board", timeout=300))

    @cached_property
    def census(self) -> Census:
        said = self._answer.value
        try:
            code, unreadable = {}, []
            for path, rows in sorted(said["code"].items()):
                try:
                    if isinstance(rows, str):
                        unreadable.append(rows)
                    else:
                        code[path] = code_of(rows)
                except Corrupt as error:
                    unreadable.append(f"cannot read {path}: {error}")
            engines = {
                path: Engine(parse_header(base64.b64decode(start)), size)
                for path, (start, size) in sorted(said["engines"].items())
            }
            services = [
                GpuService(**{**one, "cache": one["cache"] and _cache(**one["cache"])})
                for one in said["services"]
            ]
            return Census(engines, code, services, said["gaps"], unreadable, self._as_root)
        except (KeyError, TypeError, ValueError, AttributeError):
            raise UnreadableOutput("the search's answer", str(said)) from None


def _cache(root: str, unwritable: str | None, index: str, keys: Mapping[str, int]) -> ServiceCache:
    makers, unknown = Counter[tuple[str, int]](), 0
    for start, count in keys.items():
        try:
            if maker := ptx_maker(base64.b64decode(start)):
                makers[maker] += count
        except UnknownFormat:
            unknown += count
    return ServiceCache(root, unwritable, base64.b64decode(index), makers, unknown)


class TensorrtViewSurvey:
    """It loads no engine, and so takes no slot of a DLA."""

    def __init__(self, reader: Reader, with_dla: bool) -> None:
        # Without a cache, so that the driver makes no folder for one.
        environment = {"LC_ALL": "C", "CUDA_CACHE_DISABLE": "1"}
        argv = ["python3", "-B", "-c", _ASK_TENSORRT, "dla" if with_dla else "import"]
        self._said = reader.ask(Query(argv, cwd="/", environment=environment))

    def view(self) -> TensorrtView:
        outcome = self._said.value
        _, marked, answer = outcome.stdout.rpartition("\nanswer: ")
        kind, _, detail = answer.partition("\n")[0].partition(" ")
        if not outcome.ok or not marked:
            raise Unreadable(outcome.summary("python3"))
        if kind == "cores" and (not detail or detail.isdecimal()):
            return TensorrtView(dla_cores=int(detail) if detail else None)
        if kind not in ("absent", "broken"):
            raise UnreadableOutput("TensorRT's answer", answer)
        return TensorrtView(kind != "absent", detail)

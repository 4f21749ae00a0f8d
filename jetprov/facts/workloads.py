"""A workload, run on a board as its own user with a scratch ComputeCache."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Literal

from pydantic import BaseModel

from jetprov.cuda.bundles import Bundle, is_cache_file
from jetprov.cuda.compute_cache import LARGEST_LIMIT
from jetprov.cuda.drivers import Driver
from jetprov.errors import JetprovError, NotInstalled, excerpt
from jetprov.facts.gpu_driver import ask_driver, search_path
from jetprov.facts.onboard_calls import PROGRAM, Call, fetch
from jetprov.facts.services import ServiceSurvey
from jetprov.remote.reader import Reader
from jetprov.remote.reads import FindUser

# For copying a cache, and for stopping the workload.
_SPARE_SECONDS = 300
ESCAPED = "the workload changed its user or dropped its environment, so its compiling cannot be seen"
IF_ESCAPED = "Leave sudo, su and 'env -i' out of the command, and name its user or its service instead."


class Trial(BaseModel, frozen=True):
    """One run."""

    ending: Literal["exited", "ready", "timed_out"]
    code: int | None
    seconds: float
    output: str
    # The words in which the workload reported error 223, if it did.
    jit_refusal: str
    loaded: list[str]
    # It used the driver under another user or environment, where the trial's settings do not reach.
    escaped: bool
    cache: str
    # Sizes of the files that it added to the cache or rewrote.
    written: dict[str, int]
    # Why the driver ignores the workload's own cache, if it does.
    obstacle: str

    @property
    def used_cuda(self) -> bool:
        return any("/libcuda.so" in path for path in self.loaded)


@dataclass(frozen=True)
class Workload:
    argv: Sequence[str] = field(repr=False)
    timeout: float
    # A pattern in its output that ends its start-up. It is then stopped.
    ready: str | None = None
    user: str | None = None
    folder: str | None = None
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    is_service: bool = False
    stdin: str = field(default="", repr=False)
    # Libraries whose GPU code it loads without opening them.
    libraries: Sequence[str] = ()

    @classmethod
    def loading(cls, libraries: Sequence[str], timeout: float, user: str | None = None) -> "Workload":
        """Stands in for an application: it loads all the GPU code of these files and folders."""
        call = Call("driver.load_libraries", [list(libraries)], "load the libraries")
        return cls(PROGRAM, timeout, user=user, stdin=call.stdin, libraries=libraries)

    @property
    def library_path(self) -> list[str]:
        return list(filter(None, self.environment.get("LD_LIBRARY_PATH", "").split(":")))

    def searching(self, folders: Sequence[str]) -> "Workload":
        path = search_path(list(dict.fromkeys([*folders, *self.library_path])))
        return replace(self, environment={**self.environment, **path})

    def as_service(self, board: Reader, name: str) -> "Workload":
        service = ServiceSurvey(board, name).service()
        if service is None:
            raise NotInstalled(f"the board has no unit {name}", "Check its name, or install it first.")
        account = board.get(FindUser(service.user)) if service.user else None
        own = {"HOME": account.home, "USER": account.name, "LOGNAME": account.name} if account else {}
        return replace(
            self,
            user=service.user or "root",
            folder=self.folder or service.folder,
            environment={**own, **service.environment},
            is_service=True,
        )

    def driver(self, board: Reader) -> Driver:
        return ask_driver(board, self.library_path, self.user)

    @contextmanager
    def trial(self, board: Reader, cache: str, *, jit: bool = True, trace: bool = True) -> Iterator[Trial]:
        """`cache` is "empty", "deployed", or an earlier trial's. What it compiles lasts for the block."""
        arguments = [vars(self), cache, jit, trace]
        call = Call(
            "workload.run", arguments, "run the workload", self.user, {}, self.timeout + _SPARE_SECONDS
        )
        trial = Trial.model_validate(board.get(call))
        try:
            yield trial
        finally:
            if trial.written and trial.cache != cache:
                board.get(Call("workload.discard", [trial.cache], "remove a scratch cache", self.user))

    def failure(self, trial: Trial) -> str:
        """Empty where it started well."""
        if trial.ending == "ready" or (trial.ending == "exited" and not trial.code and not self.ready):
            return ""
        if trial.code is None:
            ending = f"was not {'ready' if self.ready else 'done'} within {self.timeout:g} s"
        elif trial.code:
            ending = f"was ended by signal {-trial.code}" if trial.code < 0 else f"exited with {trial.code}"
        else:
            ending = f"ended without printing '{self.ready}'"
        return f"the workload {ending}" + (f": {excerpt(trial.output)}" if trial.output.strip() else "")

    def written(self, board: Reader, trial: Trial) -> dict[str, bytes]:
        if sum(trial.written.values()) > 2 * LARGEST_LIMIT:
            raise JetprovError("the workload wrote more to its cache than a driver keeps")
        ranges = [(f"{trial.cache}/{name}", 0, size) for name, size in trial.written.items()]
        return dict(zip(trial.written, fetch(board, ranges, self.user), strict=True))

    def capture(self, board: Reader) -> Bundle:
        """All that it compiles from cold, which may be nothing."""
        driver = self.driver(board)
        with self.trial(board, "empty", trace=False) as trial:
            if failure := self.failure(trial):
                raise JetprovError(failure, "A cache is taken only from a start that went well.")
            files = self.written(board, trial)
        if foreign := sorted(name for name in files if not is_cache_file(name)):
            raise JetprovError(f"this driver's cache has an unknown layout: it holds {foreign[0]!r}")
        return Bundle(driver, files)

"""The `no_jit` gate: the workload starts without compiling PTX."""

from pydantic import Field, model_validator

from jetprov.argument_types import AbsolutePath, CommandLine
from jetprov.facts.gpu_code import examine
from jetprov.facts.workloads import ESCAPED, IF_ESCAPED, Trial, Workload
from jetprov.gates.contract import Gate, Measurement
from jetprov.gates.util.workload import WorkloadArguments
from jetprov.jetson.facts import JetsonFacts
from jetprov.parsing.arguments import OneOrMany
from jetprov.remote.reader import Reader


class NoJitArguments(WorkloadArguments):
    cmd: CommandLine | None = Field(None, description="A shell command that starts the workload.")
    libraries: OneOrMany[AbsolutePath] = Field(
        [],
        description="Instead of `cmd`: files, folders or globs on the board, whose GPU code is loaded.",
    )
    strict: bool = Field(False, description="Give it no cache at all, so that only native code passes.")

    @model_validator(mode="after")
    def _has_one_subject(self) -> "NoJitArguments":
        if bool(self.cmd) == bool(self.libraries) or (self.libraries and self.ready):
            raise ValueError("give either 'cmd', with or without 'ready', or 'libraries'")
        return self


class NoJitGate(Gate[NoJitArguments]):
    """Starts the workload with JIT forbidden, then allowed. Its figure is the entries that it compiled."""

    name = "no_jit"
    Arguments = NoJitArguments

    @property
    def limit(self) -> float:
        return 0

    def measure(self, board: Reader, jetson: JetsonFacts | None) -> Measurement:
        wanted, board = self.arguments, self.arguments.reader(board)
        bare = wanted.shell(wanted.cmd) if wanted.cmd else Workload.loading(wanted.libraries, wanted.timeout)
        workload, cache = wanted.placed(bare, board), "empty" if wanted.strict else "deployed"
        # This fails at once where the other run would compile for minutes.
        with workload.trial(board, cache, jit=False) as trial:
            failure = workload.failure(trial)
            if failure or trial.jit_refusal:
                said = failure or f"the workload reported '{trial.jit_refusal}'"
                suspects = examine(board, workload, trial).suspects(workload.driver(board).target)
                return self._failed(f"with JIT forbidden, {said}", None, suspects, workload, trial, board)
        if not trial.used_cuda:
            remedy = "Give a command that uses the GPU itself. For a container, give 'container' or 'image'."
            return Measurement("not_measured", None, "the workload never loaded the CUDA driver", remedy)
        if trial.escaped:
            return Measurement("not_measured", None, ESCAPED, IF_ESCAPED)
        if wanted.cmd:
            # A workload may swallow error 223 without a word, and go on without the kernel.
            with workload.trial(board, cache) as trial:
                if failure := workload.failure(trial):
                    return Measurement("failed", None, failure, output=trial.output)
                found = examine(board, workload, trial) if trial.written else None
            if found and (count := len(found.unparsed) + sum(bool(one.ptx_digest) for one in found.entries)):
                guilty = list(found.by_library) or found.suspects(workload.driver(board).target)
                message = f"the workload compiled {count} cache {'entry' if count == 1 else 'entries'}"
                return self._failed(message, count, guilty, workload, trial, board)
        return Measurement("passed", 0, "nothing was compiled", output=trial.output)

    def _failed(
        self,
        what: str,
        count: int | None,
        libraries: list[str],
        workload: Workload,
        trial: Trial,
        board: Reader,
    ) -> Measurement:
        if not libraries and count is None and not trial.jit_refusal:
            return Measurement("failed", None, what, output=trial.output)
        lines = [what]
        lines += [f"These have only PTX for this GPU: {', '.join(libraries)}"] if libraries else []
        lines += [f"The driver cannot use its cache: {trial.obstacle}"] if trial.obstacle else []
        remedy = workload.driver(board).target.build_settings
        remedy += "" if self.arguments.strict else "\nOr deploy a warm cache with jetson_compute_cache."
        return Measurement("failed", count, "\n".join(lines), remedy, {"libraries": libraries}, trial.output)

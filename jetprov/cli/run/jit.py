"""`jit`, `cache capture` and `inspect` for an inventory, which visit boards."""

import re
import signal
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from rich.console import Console

from jetprov.cli.outputs import publish
from jetprov.cli.run._gpu_output import Flags, show, verdicts
from jetprov.cli.run.apply import options_from
from jetprov.cuda.binaries import GpuCode
from jetprov.engine.fleet.read_only import Visit, visit_all
from jetprov.engine.project.loader import Project, load_project
from jetprov.errors import InputError, Origin
from jetprov.facts.gpu_driver import ask_target
from jetprov.facts.workloads import Workload
from jetprov.jit.capture import Capture
from jetprov.jit.trace import find_jit
from jetprov.report.cuda_model import CudaReport
from jetprov.report.model import ExitCode


def jit(flags: Flags) -> ExitCode:
    inventory, workload = _subject(flags)
    return _run("jit", inventory, workload, find_jit, flags)


def capture(flags: Flags) -> ExitCode:
    inventory, workload = _subject(flags)
    if not re.fullmatch(r"\w[\w.+-]{0,99}", flags["name"]):
        raise InputError("a bundle's name has only letters, digits and . _ + -", Origin("--name"))
    folder = Path(flags["output"] or inventory.parent / "caches")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder", Origin("--output"))
    return _run("cache capture", inventory, workload, Capture(folder, flags["name"]), flags)


def inspect(inventory: Path, found: Mapping[str, Sequence[GpuCode]], flags: Flags) -> ExitCode:
    def work(visit: Visit) -> None:
        target = ask_target(visit.reader, visit.jetson, flags["library_path"] or ())
        visit.report.files, visit.report.findings = verdicts(found, target)

    project = _project(inventory, flags)
    return _finish(visit_all(project, "inspect", work, as_root=False), project, flags)


def _finish(report: CudaReport, project: Project, flags: Flags) -> ExitCode:
    code = publish(report, flags, project.state_dir)
    show(report, flags)
    return code


def _project(inventory: Path, flags: Flags) -> Project:
    return load_project(inventory, None, options_from("facts", flags))


def _subject(flags: Flags) -> tuple[Path, Workload]:
    # With -i, the first word of the command has been taken for the inventory.
    words = [str(word) for word in (flags["inventory_flag"], flags["inventory"]) if word]
    if not words:
        raise InputError("no inventory was given", remedy="Name it first: INVENTORY -- COMMAND.")
    words += flags["command"] or []
    inventory, *command = words
    if bool(command) == bool(flags["library"]) or (flags["library"] and flags["ready"]):
        raise InputError(
            "give one workload", remedy="Put a command after --, or use --library without --ready."
        )
    if flags["service"] and flags["become_user"]:
        raise InputError("a service has its own user", remedy="Leave out --become-user.")
    try:
        re.compile(flags["ready"] or "")
    except re.error as error:
        raise InputError(f"this is not a regular expression: {error}", Origin("--ready")) from None
    if command:
        return Path(inventory), Workload(command, flags["timeout"], flags["ready"])
    return Path(inventory), Workload.loading(flags["library"], flags["timeout"])


def _run(
    command: str, inventory: Path, workload: Workload, task: Callable[[Visit, Workload], None], flags: Flags
) -> ExitCode:
    service, user = flags["service"], flags["become_user"]

    def work(visit: Visit) -> None:
        own = (
            workload.as_service(visit.reader, service)
            if service
            else replace(workload, user=user or visit.login)
        )
        task(visit, own.searching(flags["library_path"] or ()))

    project = _project(inventory, flags)
    # No board is being changed, so Ctrl-C need not wait for a compilation that takes minutes.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    console = Console(stderr=True)
    if console.is_terminal:
        console.print("Running the workload. Compiling can take minutes.", style="dim")
    report = visit_all(project, command, work, as_root=bool(service or user))
    return _finish(report, project, flags)

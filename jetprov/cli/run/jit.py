"""`jit`, `cache capture` and `inspect` for an inventory, which visit boards."""

import re
import signal
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from rich.console import Console

from jetprov.cli.commands import cuda
from jetprov.cli.flags import Boards
from jetprov.cli.options import project_from
from jetprov.cli.outputs import publish
from jetprov.cli.run._gpu_output import show, verdicts
from jetprov.cuda.binaries import GpuCode
from jetprov.engine.fleet.read_only import Visit, visit_all
from jetprov.engine.project.loader import Project
from jetprov.errors import InputError, Origin
from jetprov.facts.gpu_driver import ask_target
from jetprov.facts.in_container import ContainerReader, Place
from jetprov.facts.workloads import Workload
from jetprov.jit.capture import Capture
from jetprov.jit.trace import find_jit
from jetprov.report.cuda_model import CudaReport
from jetprov.report.model import ExitCode


def jit(flags: cuda.Jit) -> ExitCode:
    return _run("jit", *_subject(flags), find_jit, flags)


def capture(flags: cuda.Capture) -> ExitCode:
    if not re.fullmatch(r"\w[\w.+-]{0,99}", flags.name):
        raise InputError("a bundle's name has only letters, digits and . _ + -", Origin("--name"))
    project, workload = _subject(flags)
    folder = flags.output or project.inventory.path.parent / "caches"
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder", Origin("--output"))
    return _run("cache capture", project, workload, Capture(folder, flags.name), flags)


def inspect(inventory: Path | None, found: Mapping[str, Sequence[GpuCode]], flags: cuda.Inspect) -> ExitCode:
    def work(visit: Visit) -> None:
        target = ask_target(visit.reader, visit.jetson, flags.library_path or ())
        visit.report.files, visit.report.findings = verdicts(found, target)

    project = project_from("facts", flags, inventory)
    return _finish(visit_all(project, "inspect", work, as_root=False), project, flags)


def _finish(report: CudaReport, project: Project, flags: Boards) -> ExitCode:
    code = publish(report, flags, project.state_dir)
    show(report, flags)
    return code


def _subject(flags: cuda.WorkloadFlags) -> tuple[Project, Workload]:
    command = [*filter(None, [flags.inventory]), *(flags.command or ())]
    inventory = Path(command.pop(0)) if command and not flags.inventory_flag else None
    if bool(command) == bool(flags.library) or (flags.library and flags.ready):
        raise InputError(
            "give one workload", remedy="Put a command after --, or use --library without --ready."
        )
    if flags.service and flags.become_user:
        raise InputError("a service has its own user", remedy="Leave out --become-user.")
    if flags.container and (flags.service or flags.become_user):
        raise InputError("a container has its own user", remedy="Leave out --service and --become-user.")
    if flags.container and not re.fullmatch(r"[a-zA-Z0-9][\w.-]*", flags.container, re.ASCII):
        raise InputError(f"'{flags.container}' is not the name of a container", Origin("--container"))
    try:
        re.compile(flags.ready or "")
    except re.error as error:
        raise InputError(f"this is not a regular expression: {error}", Origin("--ready")) from None
    workload = (
        Workload.loading(flags.library, flags.timeout)
        if flags.library
        else Workload(command, flags.timeout, flags.ready)
    )
    return project_from("facts", flags, inventory), workload


def _run(
    command: str,
    project: Project,
    workload: Workload,
    task: Callable[[Visit, Workload], None],
    flags: cuda.WorkloadFlags,
) -> ExitCode:
    service, user = flags.service, flags.become_user

    def work(visit: Visit) -> None:
        if flags.container:
            own = replace(workload, folder=".")
            visit = replace(visit, reader=ContainerReader(visit.reader, Place(container=flags.container)))
        elif service:
            own = workload.as_service(visit.reader, service)
        else:
            own = replace(workload, user=user or visit.login)
        task(visit, own.searching(flags.library_path or ()))

    # No board is being changed, so Ctrl-C need not wait for a compilation that takes minutes.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    console = Console(stderr=True)
    if console.is_terminal:
        console.print("Running the workload. Compiling can take minutes.", style="dim")
    report = visit_all(project, command, work, as_root=bool(service or user))
    return _finish(report, project, flags)

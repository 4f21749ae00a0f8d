"""An undisturbed apply to measure, and applies that are interrupted at a point of it."""

import re
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import pairwise

from benchmarks.campaign import checks
from benchmarks.campaign.scenario import APPLY, PLAYBOOK, board_of
from jetprov.lab.errors import LabError
from tests.driving import JETPROV

KINDS = ("kill-controller", "cut-link", "power-loss")
# The first that a run has not yet reported on is the one in hand.
TASKS = {
    "Pin the BSP": "facts and BSP",
    "Set the power mode": "power mode, reboot, clocks",
    "Deploy libraries": "library",
    "Deploy the ComputeCache": "cache",
    "Copy the model": "copy of 1 MiB",
    "Copy the settings": "copies in a loop",
    "Compile the settings": "shell handler",
    "Restart the camera": "restart handler",
}
AFTER_THE_TASKS = "last gate and facts"

_PATIENCE_SECONDS = 300
_OUTAGE_SECONDS = 3
# No agent is left, and no reboot is under way.
_SETTLED = (
    "! pgrep -f '[p]ython3 -I' && [ -z \"$(systemctl list-jobs --no-legend)\" ] && "
    "systemctl is-system-running | grep -qE 'running|degraded'"
)


@dataclass(frozen=True)
class Moment:
    """So many seconds after the board has received so many bytes."""

    received: int
    seconds: float


@dataclass(frozen=True)
class Reference:
    # Each arrival of bytes, with the time until the next.
    arrivals: list[Moment]
    file_changes: dict
    live_state: dict


@dataclass
class Outcome:
    scenario: str
    kind: str
    moment: Moment
    task: str
    exit_code: int
    dpkg_was_damaged: bool = False
    problems: list[str] = field(default_factory=list)


def measure(stage):
    with stage.board() as project:
        board, old = board_of(project), checks.files_on(project)
        start = received = board.bytes_received()
        times = {}
        with _applying(project) as (run, log):
            while run.poll() is None:
                received = board.bytes_received(beyond=received)
                times.setdefault(received - start, time.monotonic())
        if run.returncode or _task_in_hand(log) != AFTER_THE_TASKS:
            raise RuntimeError(f"the undisturbed apply did not do every task:\n{log.read_text()}")
        times.pop(0, None)
        arrivals = [Moment(a, times[b] - times[a]) for a, b in pairwise(times)]
        return Reference(arrivals, checks.changes(old, checks.files_on(project)), checks.live_state(project))


def attempt(stage, reference, kind, moment):
    """None if the run was over before the fault."""
    with stage.board() as project:
        old = checks.files_on(project)
        outcome = _interrupt(project, stage.scenario.name, kind, moment)
        if outcome:
            try:
                outcome.problems += _problems(project, reference, old, outcome)
            except (AssertionError, LabError, subprocess.TimeoutExpired) as error:
                outcome.problems.append(f"{type(error).__name__}: {error}")
        return outcome


@contextmanager
def _applying(project):
    log = project.folder / "apply.log"
    with log.open("w") as output:
        command = [JETPROV, "apply", project.inventory, *APPLY]
        run = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        yield run, log
    finally:
        run.kill()
        run.wait()


def _task_in_hand(log):
    printed = log.read_text()
    return next((label for name, label in TASKS.items() if name not in printed), AFTER_THE_TASKS)


def _interrupt(project, scenario, kind, moment):
    board = board_of(project)
    due = board.bytes_received() + moment.received
    with _applying(project) as (run, log):
        while run.poll() is None and board.bytes_received(beyond=due - 1) < due:
            pass
        time.sleep(moment.seconds)
        task = _task_in_hand(log)
        if kind == "kill-controller":
            run.send_signal(signal.SIGKILL)
        else:
            project.lab.fault(board.name, kind)
        if kind == "cut-link":
            # A run that is waiting for a reboot would wait out its whole deadline.
            with suppress(subprocess.TimeoutExpired):
                run.wait(_OUTAGE_SECONDS)
            project.lab.fault(board.name, "clear")
        at_the_end = board.bytes_received()
        with suppress(subprocess.TimeoutExpired):
            run.wait(_PATIENCE_SECONDS)
    rode_it_out = board.bytes_received() > at_the_end and task != AFTER_THE_TASKS
    if run.returncode == 0 and not rode_it_out:
        return None
    outcome = Outcome(scenario, kind, moment, task, run.returncode)
    expected = (-signal.SIGKILL,) if kind == "kill-controller" else (0, 4)
    if run.returncode not in expected or "Traceback" in log.read_text():
        outcome.problems.append(f"the interrupted run ended with {run.returncode}: {log.read_text()[-1500:]}")
    return outcome


def _settle(project):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(LabError):
            return project.sh(_SETTLED)
        time.sleep(0.1)
    raise LabError(f"the board did not settle: {project.sh('ps -ef; systemctl list-jobs', check=False)}")


def _problems(project, reference, old, outcome):
    _settle(project)
    yield from checks.torn_files(old, reference.file_changes, checks.files_on(project))
    if damage := checks.dpkg_damage(project):
        outcome.dpkg_was_damaged = True
        if not checks.reports_dpkg_damage(host := project.plan(*APPLY).host):
            yield f"plan does not report that dpkg is damaged: {_said(host)}; dpkg says: {damage[:300]}"
    again = project.apply(*APPLY)
    if again.code:
        yield f"the next apply ended with {again.code}: {_said(again.host)}"
        return
    plan = project.plan(PLAYBOOK)
    pending = [name for name, status in plan.tasks.items() if status not in ("ok", "skipped")]
    if plan.code or pending:
        yield f"the plan after it ended with {plan.code}, and has work left: {pending}"
    yield from checks.unconverged_files(old, reference.file_changes, checks.files_on(project))
    yield from checks.unconverged_state(reference.live_state, checks.live_state(project))
    if damage := checks.dpkg_damage(project):
        yield f"dpkg is still damaged: {damage[:300]}"


def _said(host):
    findings = [finding["message"] for finding in host["findings"]]
    return re.sub(r"\s+", " ", f"{host['status']}: {host['message']} {findings}")

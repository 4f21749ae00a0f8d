"""Compares a slow board with a good one, and on request proves the cause by experiment."""

import statistics
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from jetprov.drift.diagnose.candidates import CannotTry, Task, file_of, task_for
from jetprov.drift.diagnose.experiments import Experiments, NotUndone
from jetprov.drift.diagnose.ranking import figures_of, gap, ranked
from jetprov.drift.diagnose.search import Search
from jetprov.drift.diagnose.visit import Examining, Fetching, FigureName, Measured, visit
from jetprov.drift.diff import Side, compare, side_of
from jetprov.engine.preflight.checks import preflight
from jetprov.engine.project.loader import Project
from jetprov.errors import InputError, JetprovError
from jetprov.facts.load import Load
from jetprov.history.timeline import visits_of
from jetprov.report.diagnosis_model import Cause, DiagnosisReport, Experiment, Figure

# Each takes a simulation of apt's, and they come last in the ranking.
_MOST_PACKAGES = 30
_MOST_NAMED = 5


def diagnose(
    project: Project, slow_name: str, good_name: str, *, tries: bool, doing: Callable[[str], None]
) -> DiagnosisReport:
    """`project` is one for `audit`. Without `tries`, nothing is written on a board or in the history."""
    slow, good = (side_of(name, project.inventory, project.state) for name in (slow_name, good_name))
    if slow.when or slow_name == good_name:
        remedy = f"Name the slow board as it is now. For its own past, write '{slow.host} {slow.host}@good'."
        raise InputError(f"'{slow_name}' cannot be compared with '{good_name}'", remedy=remedy)
    seen = {side.host: Examining(project) for side in (slow, good) if not side.when}
    preflight(replace(project, options=replace(project.options, only=set(seen))))
    doing("measuring the gates")
    visited = visit(project, seen)
    for side in (one for one in (slow, good) if not one.when):
        side.report, side.state = visited.hosts[side.host], seen[side.host].state
    hosts = {slow_name: slow.report, good_name: good.report}
    report = DiagnosisReport(command="diagnose", run_id=visited.run_id, hosts=hosts)
    if not slow.state or not good.state:
        report.conclusion = "A board could not be read, so nothing was compared."
        return report

    here, there = seen[slow.host], None if good.when else seen[good.host]
    slow.report.differences = compare(good, slow)
    report.causes = ranked(
        slow.report.differences, (slow.state, good.state), (here.load, there.load if there else Load())
    )
    measured = here.measuring.measured, there.measuring.measured if there else _measured_then(project, good)
    report.figures = figures_of(*measured)
    widest = next(iter(report.figures), None)
    for cause in report.causes:
        cause.figures = widest
    if tries and not here.is_settled:
        slow.report.status, slow.report.remedy = "failed", "Apply to it first, or roll it back."
        slow.report.message = "nothing was tried, because an earlier run has left it harmed or unfinished"
    elif widest is None:
        report.conclusion = "No gate has a figure on both sides, so the differences are only ranked."
    elif gap(widest) <= widest.noise:
        report.verdict = "within_noise"
        report.conclusion = f"{slow.host} is not slower than {good_name}: any gap is within the noise."
    elif not tries:
        report.verdict = "ranked"
        report.conclusion = (
            "Add --try to prove the cause." if report.causes else "jetprov sees no difference."
        )
    else:
        trial = _Trial(project, report, widest, measured, doing)
        try:
            with tempfile.TemporaryDirectory(prefix="jetprov-") as folder:
                trial.run(slow, good, here.measuring.declared, Path(folder))
        except JetprovError as error:
            slow.report.status, slow.report.message, slow.report.remedy = (
                "failed",
                error.message,
                error.remedy,
            )
            report.verdict = "not_proven"
            report.conclusion = "" if isinstance(error, NotUndone) else f"{slow.host} is as it was."
    return report


def _measured_then(project: Project, side: Side) -> Measured:
    """Of each gate, the last figures that had passed by that time."""
    measured = Measured()
    visits = [
        one for one in visits_of(project.state, side.host) if one.at <= side.when or one.run_id == side.run_id
    ]
    latest = {gate.name: gate for one in visits for gate in one.report.gates if gate.status == "passed"}
    for gate in latest.values():
        measured.add(gate.name, gate.status, gate.details)
    side.report.gates = list(latest.values())
    return measured


class _Trial:
    def __init__(
        self,
        project: Project,
        report: DiagnosisReport,
        figure: Figure,
        measured: Sequence[Measured],
        doing: Callable[[str], None],
    ) -> None:
        self._project = project
        self._report = report
        self._figure = figure
        self._name = FigureName(figure.gate, figure.name)
        self._sign = 1 if figure.higher_is_better else -1
        self._runs = [[self._sign * run for run in one.runs[self._name]] for one in measured]
        self._doing = doing

    def run(self, slow: Side, good: Side, gates: Sequence[str], folder: Path) -> None:
        report, experiments = self._report, Experiments(self._project, slow.host, gates, folder)
        tasks = self._tasks(slow, good, folder)
        obstacles = experiments.obstacles(tasks) if tasks else {}
        for cause in report.causes:
            cause.why_not_tried = obstacles.get(cause.key, cause.why_not_tried)

        def experiment(keys: Sequence[str]) -> list[float]:
            runs = experiments.run([tasks[key] for key in keys], self._name, self._doing)
            report.experiments.append(Experiment(keys=list(keys), measured=statistics.fmean(runs)))
            for cause in report.causes:
                cause.tried |= cause.key in keys
            return [self._sign * run for run in runs]

        search = Search(self._runs[0], self._runs[1], experiment)
        needed = search.fewest([key for key in tasks if key not in obstacles])
        if needed:
            self._figure.restored = self._sign * search.figure(needed)
        for cause in report.causes:
            cause.proven = cause.key in needed
        report.causes.sort(key=lambda cause: (not cause.proven, cause.tried))
        self._conclude(
            needed, is_restored=statistics.fmean(search.good) - search.figure(needed) <= search.noise
        )

    def _tasks(self, slow: Side, good: Side, folder: Path) -> dict[str, Task]:
        causes = self._report.causes
        files = {cause.key: path for cause in causes if (path := file_of(cause))}
        # Of the slow board's own files, only settings are looked at.
        settings = [path for key, path in files.items() if key.startswith("file:")]
        own, other = (
            Fetching(settings, folder / "slow", self._doing),
            Fetching(files.values(), folder / "good", self._doing),
        )
        if files:
            self._doing("copying the files that differ")
            visit(self._project, {slow.host: own} | ({} if good.when else {good.host: other}))
        tasks: dict[str, Task] = {}
        for cause in causes:
            try:
                if (
                    cause.key.startswith("package:")
                    and sum("apt" in one for one in tasks.values()) >= _MOST_PACKAGES
                ):
                    raise CannotTry(f"only {_MOST_PACKAGES} packages are tried")
                tasks[cause.key] = task_for(cause, own.copies, other.copies)
            except CannotTry as refusal:
                cause.why_not_tried = str(refusal)
        return tasks

    def _conclude(self, needed: Sequence[str], *, is_restored: bool) -> None:
        report = self._report
        untried = _named([cause for cause in report.causes if not cause.tried])
        rest = (
            f"What remains could not be tried: {untried}." if untried else "jetprov sees no other difference."
        )
        if needed and is_restored:
            report.verdict, report.conclusion = "proven", f"The gap is caused by {' and '.join(needed)}."
        elif needed:
            report.verdict = "partly_proven"
            report.conclusion = f"Part of the gap is caused by {' and '.join(needed)}. {rest}"
        else:
            report.verdict = "not_proven"
            report.conclusion = (
                f"No difference that was tried closes the gap. {rest}" if report.experiments else rest
            )


def _named(causes: Sequence[Cause]) -> str:
    more = f" and {len(causes) - _MOST_NAMED} more" if len(causes) > _MOST_NAMED else ""
    return ", ".join(cause.key for cause in causes[:_MOST_NAMED]) + more

"""From the flags of `drift` and `diff` to their runs and their output."""

from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from functools import partial

from rich.console import Console
from rich.text import Text

from jetprov.cli.commands.drift import Adopt, Diagnose, Diff, Drift
from jetprov.cli.flags import Rollout, Run
from jetprov.cli.options import project_from
from jetprov.cli.outputs import exit_code, publish
from jetprov.cli.run.apply import list_only, new_console, perform, waiting
from jetprov.drift.diff import Side, compare, side_of
from jetprov.drift.exit_policy import Policy
from jetprov.drift.fix import check_fix, fix
from jetprov.drift.recorder import Recorder
from jetprov.drift.unreported import Untold
from jetprov.engine.project.loader import Project
from jetprov.engine.project.options import Command
from jetprov.errors import InputError, JetprovError, Origin
from jetprov.inventory.settings import load_settings
from jetprov.parsing.durations import parse_duration
from jetprov.report.model import ExitCode, Report
from jetprov.report.terminal.drift import difference_lines, drift_lines, is_worth_a_mail, moment
from jetprov.report.terminal.text import indented, one_line, status_word


def run_drift(flags: Drift) -> ExitCode:
    console, policy = new_console(), _policy(flags)
    project = project_from("drift", flags, flags.inventory)
    if list_only(project, flags, console):
        return ExitCode.OK
    run = partial(perform, console=console, flags=flags)
    untold = Untold()
    recorders: list[Recorder] = []

    def look(own: Project) -> Report:
        recorders.append(Recorder(own, policy, untold=untold))
        found = run(own, recorders[-1])
        return fix(own, found, policy, run, untold) if flags.fix else found

    report = waiting(project, look, flags)
    code = publish(report, flags, project.state_dir, project.state)
    if flags.json:
        print(report.to_json(), flush=True)
    elif not flags.quiet or report.interrupted or any(map(is_worth_a_mail, report.hosts.values())):
        _print(console, drift_lines(report, flags.verbose > 0, quiet=flags.quiet))
    if report.hosts and not all(recorder.is_saved for recorder in recorders):
        # Nothing has been accepted, and no later night could tell what has moved since this one.
        return ExitCode.FAILED
    try:
        # The console falls quiet when its reader has gone.
        if not console.quiet:
            untold.told(project.state)
    except JetprovError as error:
        return exit_code(report, [error])
    return code


def run_diff(flags: Diff) -> ExitCode:
    console = new_console()
    project, written = project_with_names(flags, (flags.first, flags.second), "jetprov diff INVENTORY A B")
    if written[0] == written[1]:
        raise InputError(
            "both sides are the same", remedy=f"For an earlier state, write '{written[0]}@good'."
        )
    first, second = sides = [side_of(one, project.inventory, project.state) for one in written]
    project = replace(
        project, options=replace(project.options, only={one.host for one in sides if not one.when})
    )
    recorder = _Comparing(project, dict(zip(written, sides, strict=True)))
    report = perform(project, recorder, console=console, flags=Run(json=True), command="diff")
    code = publish(report, flags, project.state_dir, project.state)
    if flags.json:
        print(report.to_json())
    else:
        _print(console, _diff_lines(report, first, second, flags.verbose))
    return code


class _Comparing(Recorder):
    """The report that is stored is the one that is shown."""

    def __init__(self, project: Project, sides: dict[str, Side]) -> None:
        super().__init__(project, looks=True)
        self._sides = sides

    def conclude(self, report: Report) -> None:
        super().conclude(report)
        first, second = self._sides.values()
        for side in (first, second):
            if not side.when:
                side.report, side.state = report.hosts[side.host], self.watches[side.host].state
        if first.state and second.state:
            second.report.differences = compare(first, second)
        report.hosts = {name: side.report for name, side in self._sides.items()}


def project_with_names(
    flags: Adopt | Diagnose | Diff, names: Sequence[str | None], usage: str, command: Command = "facts"
) -> tuple[Project, list[str]]:
    """With -i or ansible.cfg, the first name has been taken for the inventory."""
    words = [str(word) for word in (flags.inventory, *names) if word is not None]
    if len(words) > len(names) and not flags.inventory_flag:
        return project_from(command, flags, flags.inventory), words[1:]
    if len(words) == len(names) and (flags.inventory_flag or load_settings().inventory):
        return project_from(command, flags, None), words
    raise InputError("the arguments do not fit", remedy=f"Write: {usage}")


def _policy(flags: Drift) -> Policy:
    check_fix(flags.fix, flags.accept, {one.name: getattr(flags, one.name) for one in fields(Rollout)})
    grace = parse_duration(flags.offline_grace)
    if grace is None:
        problem = f"'{flags.offline_grace}' is not a length of time"
        raise InputError(problem, Origin("--offline-grace"), "Give it a unit: 90m, 36h, 3d or 2w.")
    return Policy(flags.accept, flags.fail_on, grace)


def _diff_lines(report: Report, first: Side, second: Side, verbose: bool) -> Iterable[Text]:
    for name, host in report.hosts.items():
        if host.message:
            yield Text.assemble(status_word(host.status), "  ", one_line(name, "bold"))
            yield from (*indented(host.message), *indented(host.remedy, "italic"))
    if first.state and second.state:
        names = (side.host + (f" on {moment(side.when)}" if side.when else "") for side in (first, second))
        yield one_line(" -> ".join(names), "bold")
        yield from difference_lines(second.report.differences, verbose, words=False)
        if not second.report.differences:
            yield Text("  no difference")


def _print(console: Console, lines: Iterable[Text]) -> None:
    console.print(Text("\n").join(lines), soft_wrap=True)

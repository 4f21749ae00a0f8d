"""From the flags of `diagnose` to its run and its output."""

from jetprov.cli.commands.drift import Diagnose
from jetprov.cli.outputs import publish
from jetprov.cli.run.apply import new_console
from jetprov.cli.run.drift import project_with_names
from jetprov.drift.diagnose.run import diagnose
from jetprov.errors import InputError
from jetprov.redaction import redact
from jetprov.report.model import ExitCode
from jetprov.report.redact import conceal
from jetprov.report.terminal.diagnosis import diagnosis_lines
from jetprov.report.terminal.text import one_line


def run_diagnose(flags: Diagnose) -> ExitCode:
    if flags.allow_reboot and not flags.tries:
        raise InputError("--allow-reboot is for --try", remedy="diagnose alone changes nothing.")
    console, usage = new_console(), "jetprov diagnose INVENTORY SLOW GOOD"
    project, (slow, good) = project_with_names(flags, (flags.slow, flags.good), usage, "audit")

    def doing(activity: str) -> None:
        if not flags.json:
            console.print(one_line(redact(activity), "dim"), soft_wrap=True)

    report = conceal(diagnose(project, slow, good, tries=flags.tries, doing=doing))
    code = publish(report, flags, project.state_dir, project.state)
    if flags.json:
        print(report.to_json())
    else:
        for line in diagnosis_lines(report, flags.verbose):
            console.print(line, soft_wrap=True)
    return code

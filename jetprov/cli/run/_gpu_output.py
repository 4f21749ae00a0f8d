"""The output that the commands about GPU code share."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import Console

from jetprov.cli.flags import Json
from jetprov.cuda.binaries import GpuCode
from jetprov.cuda.targets import Target
from jetprov.cuda.verdicts import judge
from jetprov.findings import Finding
from jetprov.report.cuda_model import CacheReport, CudaReport, InspectReport
from jetprov.report.model import ExitCode
from jetprov.report.terminal.cuda import lines_of


def show(report: InspectReport | CacheReport | CudaReport, flags: Json) -> ExitCode:
    if flags.json:
        print(report.to_json())
    else:
        console = Console(highlight=False, soft_wrap=True)
        for line in lines_of(report):
            console.print(line)
    return report.exit_code


def verdicts(
    found: Mapping[str, Sequence[GpuCode]], target: Target
) -> tuple[dict[str, dict[str, Any]], list[Finding]]:
    judged = {name: judge(code, target) for name, code in found.items()}
    findings = [finding for name, one in judged.items() for finding in one.findings(name)]
    return {name: one.as_dict() for name, one in judged.items()}, findings

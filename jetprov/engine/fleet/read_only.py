"""Connects to every selected board, and lets one function fill in its report."""

import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, timezone

from jetprov.engine.preflight.checks import Access, preflight
from jetprov.engine.project.loader import Project
from jetprov.errors import JetprovError
from jetprov.facts.gather import gather
from jetprov.jetson.facts import JetsonFacts
from jetprov.remote.connection import Connection
from jetprov.remote.reader import Reader
from jetprov.report.cuda_model import CudaHostReport, CudaReport
from jetprov.transport.connector import Connector
from jetprov.transport.link import Unreachable
from jetprov.transport.target import Privilege, Target


@dataclass(frozen=True)
class Visit:
    reader: Reader
    login: str
    jetson: JetsonFacts | None
    report: CudaHostReport
    connection: Connection
    target: Target


def visit_all(project: Project, command: str, work: Callable[[Visit], None], *, as_root: bool) -> CudaReport:
    """A board with a finding above `info` counts as drifted."""
    privilege = Privilege.ROOT if as_root else Privilege.ROOT_IF_POSSIBLE
    run_id = f"{datetime.now(timezone.utc):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"

    def visit(access: Access) -> CudaHostReport:
        report = CudaHostReport()
        try:
            with closing(Connection(connector, access.target, privilege)) as connection:
                facts = gather(connection.reader(), connection.greeting.is_root)
                report.facts = facts.as_dict()
                login = connection.greeting.login
                work(Visit(connection.reader(), login, facts.jetson, report, connection, access.target))
            report.status = "drifted" if any(one.severity != "info" for one in report.findings) else "ok"
        except JetprovError as error:
            report.status = "unreachable" if isinstance(error, Unreachable) else "failed"
            report.message, report.remedy = error.message, error.remedy
        return report

    boards = preflight(project)
    with Connector() as connector, ThreadPoolExecutor(project.options.forks) as pool:
        hosts = dict(zip(boards, pool.map(visit, boards.values()), strict=True))
    return CudaReport(command=command, run_id=run_id, hosts=hosts, shard=project.shard)

"""Connects to every selected board, and lets one function fill in its report."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from jetprov.engine.fleet.host_session import HostSession
from jetprov.engine.fleet.runner import Fleet
from jetprov.engine.project.loader import Project
from jetprov.engine.stop import BoardStops
from jetprov.jetson.facts import JetsonFacts
from jetprov.remote.connection import Connection
from jetprov.remote.reader import Reader
from jetprov.report.cuda_model import CudaHostReport, CudaReport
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
    fleet = Fleet(project)
    privilege = Privilege.ROOT if as_root else Privilege.ROOT_IF_POSSIBLE
    fleet.access = {host: replace(access, privilege=privilege) for host, access in fleet.access.items()}
    hosts = {host: CudaHostReport() for host in fleet.access}

    def visit(session: HostSession) -> BoardStops:
        board, report = session.board, hosts[session.name]
        connection, report.facts = board.connection, board.facts.as_dict()
        login = connection.greeting.login
        work(Visit(connection.reader(), login, board.facts.jetson, report, connection, connection.target))
        return BoardStops("drifted" if any(one.severity != "info" for one in report.findings) else "ok", "")

    for host, ended in fleet.visit(visit).hosts.items():
        hosts[host].status, hosts[host].message, hosts[host].remedy = (
            ended.status,
            ended.message,
            ended.remedy,
        )
    return CudaReport(command=command, run_id=fleet.run_id, hosts=hosts, shard=project.shard)

"""From the flags of `init` to a new project."""

import re
import shlex
import tempfile
from dataclasses import fields
from pathlib import Path

from pydantic import Field

from jetprov.authoring import scaffold
from jetprov.cli.commands.init import Init
from jetprov.cli.flags import Login, Run
from jetprov.cli.options import project_from
from jetprov.cli.run.apply import new_console
from jetprov.drift.adopt import adopt
from jetprov.errors import InputError, Origin
from jetprov.report.cuda_model import LocalReport
from jetprov.report.model import ExitCode, Report
from jetprov.report.terminal.recap import print_recap
from jetprov.report.terminal.text import plain

_ADDRESS = re.compile(r"(?:(?P<user>[\w.@\\-]+)@)?(?P<host>\w[\w.-]*)(?::(?P<port>[0-9]{1,5}))?", re.ASCII)
_EXAMPLE_BOARD = "nvidia@my-jetson"


class InitReport(LocalReport):
    command: str = "init"
    files: list[str] = Field([])


def run_init(flags: Init) -> ExitCode:
    """Nothing is written unless the board could be read."""
    console, folder, board = new_console(), flags.folder, flags.board
    scaffold.check_room(folder)
    host, connection = _login(board or _EXAMPLE_BOARD, flags)
    inventory = scaffold.inventory_text(host, connection)
    report, variables = _adopt(host, inventory, flags) if board else (None, None)
    if report and report.exit_code:
        print(report.to_json()) if flags.json else print_recap(console, report)
        return report.exit_code
    files = scaffold.write_project(folder, inventory, variables)
    if flags.json:
        print(InitReport(files=[str(folder / name) for name in files]).to_json())
        return ExitCode.OK
    path = shlex.quote(str(folder / scaffold.INVENTORY))
    lines = [f"Wrote {folder / name}" for name in files if not name.startswith(".")]
    lines += ["", f"Name your {'other ' if board else ''}boards in {path}. Then:"]
    lines += [f"  jetprov {command} {path} -K" for command in ("audit", "plan", "apply")]
    console.print(plain("\n".join(lines)), soft_wrap=True)
    return ExitCode.OK


def _login(board: str, flags: Init) -> tuple[str, dict[str, object]]:
    """The host, and the variables that reach it again. A password is never among them."""
    address = _ADDRESS.fullmatch(board.strip().removeprefix("ssh://"))
    if not address or not 0 < int(address["port"] or 22) < 1 << 16:
        remedy = "Write it as nvidia@cam-01, or nvidia@192.168.55.1:22."
        raise InputError(f"'{board}' is not the address of a board", Origin("--from"), remedy)
    variables = {
        "ansible_user": flags.user or address["user"],
        "ansible_port": address["port"] and int(address["port"]),
        "ansible_ssh_private_key_file": flags.private_key and _absolute(flags.private_key),
        "ansible_ssh_common_args": flags.ssh_common_args,
    }
    return address["host"], {name: value for name, value in variables.items() if value is not None}


def _absolute(path: Path) -> str:
    return str(path.expanduser().absolute())


def _adopt(host: str, inventory: str, flags: Init) -> tuple[Report, str | None]:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, scaffold.INVENTORY)
        path.write_text(inventory, encoding="utf-8")
        login = {one.name: getattr(flags, one.name) for one in fields(Login)}
        report, boards = adopt(project_from("facts", Run(**login), path), [host], ())
    return report, boards[host].text() if boards else None

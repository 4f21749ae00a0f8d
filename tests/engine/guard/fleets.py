"""A small fleet in memory whose application is harmed by the word `bad` in its settings."""

from tests.driving import command_gate

SETTING = "/opt/app/setting"
RESTART = "- {name: restart, systemd: {name: app, state: restarted}}"


def write(content="bad", path=SETTING, more=""):
    return f"- {{name: write, copy: {{dest: {path}, content: '{content}'}}{more}}}\n"


def is_good(board):
    return "bad" not in (board.read(SETTING) or "")


def gated(work, healthy=is_good, **gate):
    for board in work.lab:
        board.program("healthy", healthy)
    work.declare(jetson_gates=[command_gate("healthy", **gate)])
    return work


def with_service(work, **options):
    for board in work.lab:
        board.service("app", is_good, **options)
        board.advance(600)
    return work


def touched(work, path=SETTING):
    """The boards that were ever told to write the path."""
    return [
        board.name
        for board in work.lab
        if any(request["verb"] == "write" and request["path"] == path for request in board.requests)
    ]


def harmed(work):
    return [board.name for board in work.lab if not is_good(board)]


def rules(host):
    return {finding["rule"] for finding in host["findings"]}


def checks(host):
    return {check["name"]: check["status"] for check in host["checks"]}


def with_status(result, status):
    (host,) = [host for host in result.hosts.values() if host["status"] == status]
    return host


def elsewhere(work, name="other"):
    """The flags of a controller that has no history."""
    return "--state-dir", work.folder / name

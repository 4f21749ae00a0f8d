"""What the tests of the guard ask of lab boards."""

from tests.engine.guard.fleets import with_status


def where(work, condition):
    """The boards on which a shell test holds."""
    return [host for host in work.lab.hosts if not work.lab.sh(host, condition, check=False).returncode]


def everywhere(work, script):
    return {work.sh(script, host) for host in work.lab.hosts}


def touched(work):
    return where(work, "test -d /var/lib/jetprov/journal")


def stops_at_one_board(work, status, *arguments):
    """Applies twice, the second time with no history. Gives the first report of the canary."""
    host = with_status(work.apply(*arguments).expect(1), status)
    work.apply(*arguments, "--state-dir", work.folder / "other").expect(1)
    assert len(touched(work)) == 1
    return host

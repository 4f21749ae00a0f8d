"""What the `services` check decides, from readings that follow a script."""

import pytest

from jetprov.checks import services
from jetprov.checks.services import Reading
from jetprov.errors import UnreadableOutput
from jetprov.facts.running import Status, parse_containers, parse_units
from jetprov.remote.reads import Moment

# The earlier reading is taken at second 1000, and the check begins at 1010.
EARLIER, NOW = 1000, 1010


def since(started, phase="running", restarts=0, **more):
    """A service that stays as it is."""
    return lambda now: Status(
        "app", phase, started=str(started), age=now - started, restarts=restarts, **more
    )


def then(first, at, second):
    return lambda now: (first if now < at else second)(now)


def crashing(started, period, restarts=0):
    def status(now):
        crashes = int((now - started) // period)
        return since(started + crashes * period, restarts=restarts + crashes)(now)

    return status


def outcome(before, after, boot="same", stopped=(), **reading):
    """The status, and the seconds that it took."""
    clock = [NOW]

    def read(status, at, boot, **more):
        return Reading(Moment(boot_id=boot, monotonic=at, wall=at), [status(at)] if status else [], **more)

    def sleep(seconds):
        clock[0] += seconds

    state = services.state_of(read(before, EARLIER, "same"))
    verdict = services.watch(lambda: read(after, clock[0], boot, **reading), state, stopped, sleep)
    return verdict.status, clock[0] - NOW


OLD = since(0)
CASES = {
    "unchanged": (OLD, OLD, "passed", 0),
    "restarted long enough ago": (OLD, since(1002), "passed", 0),
    "restarted two seconds ago": (OLD, since(1008), "passed", 4),
    "new": (None, since(1010), "passed", 6),
    "removed": (OLD, None, "passed", 0),
    "stopped by a command": (OLD, since(0, "stopped"), "passed", 0),
    "failed": (OLD, since(0, "failed"), "failed", 0),
    "new and failed": (None, since(1005, "failed"), "failed", 0),
    "crashes five seconds in": (OLD, then(since(1010), 1015, since(1010, "failed")), "failed", 6),
    "waits for its restart": (OLD, since(1005, "restarting"), "failed", 0),
    "seen only between crashes": (OLD, crashing(1001, 2), "failed", 3),
    "crashes every eight seconds": (OLD, crashing(1001, 8), "failed", 9),
    "came back once and stays": (OLD, since(1004, restarts=1), "passed", 4),
    "is about to come back": (OLD, then(since(0, "restarting"), 1011, since(1011, restarts=1)), "passed", 18),
    "never comes back": (OLD, since(0, "restarting"), "failed", 120),
    "starts slowly": (OLD, then(since(1009, "starting"), 1040, since(1040)), "passed", 36),
    "never finishes starting": (OLD, since(1009, "starting"), "not_measured", 120),
    "was stuck already": (since(0, "starting"), since(0, "starting"), "passed", 0),
    "had failed already": (since(0, "failed"), since(1005, "failed"), "passed", 0),
    "was waiting for a restart already": (since(999, "restarting"), crashing(1001, 2), "passed", 0),
    "was between two crashes already": (crashing(900, 3), crashing(900, 3), "passed", 0),
    "was repaired, and broken again": (since(980, restarts=9), crashing(1002, 1), "failed", 3),
    "had one restart last week": (since(0, restarts=1), crashing(1001, 2, 1), "failed", 3),
    "a boot script that ends": (since(990), since(990, "ended"), "passed", 0),
    "a workload that ends": (OLD, since(0, "ended"), "failed", 0),
    "ends after its restart": (since(990), since(1005, "ended"), "failed", 0),
    "somebody's request failed": (None, since(1005, "failed", kind="on demand"), "passed", 0),
    "the system bus failed": (since(0, kind="on demand"), since(0, "failed", kind="on demand"), "failed", 0),
}


@pytest.mark.parametrize("case", CASES)
def test_in_one_boot(case):
    before, after, *expected = CASES[case]
    assert outcome(before, after) == tuple(expected)


BOX = {"is_container": True, "enabled": False}
AFTER_A_REBOOT = {
    "came back": (OLD, since(1009), "passed"),
    "needed three tries": (OLD, then(since(1009, "restarting"), 1016, since(1016, restarts=3)), "passed"),
    "keeps crashing": (OLD, crashing(1001, 4), "failed"),
    "did not start": (OLD, since(0, "unstarted"), "failed"),
    "a boot script ran again": (since(990), since(1001, "ended"), "passed"),
    "a container without a restart policy": (since(0, **BOX), since(0, "failed", **BOX), "passed"),
}


@pytest.mark.parametrize("case", AFTER_A_REBOOT)
def test_after_a_reboot(case):
    before, after, expected = AFTER_A_REBOOT[case]
    assert outcome(before, after, boot="next")[0] == expected


def test_a_stop_excuses_a_failure_but_not_a_later_crash_loop():
    assert outcome(OLD, since(0, "failed"), stopped=["app"])[0] == "passed"
    assert outcome(OLD, crashing(1001, 2), stopped=["app"])[0] == "failed"


def test_what_cannot_be_read_is_no_pass_but_a_host_without_systemd_is():
    assert outcome(OLD, None, unreadable="it said ???")[0] == "not_measured"
    assert outcome(None, None, has_systemd=False, reaches_docker=False)[0] == "passed"


MOMENT = Moment(boot_id="a", monotonic=100, wall=1_700_000_010.5)


@pytest.mark.parametrize(
    ("fields", "phase"),
    [
        ('running 0 false 0 T false =always ""', "running"),
        ('restarting 1 false 7 T false =always ""', "restarting"),
        ('exited 1 false 0 T false = ""', "failed"),
        ('exited 137 true 0 T false =no ""', "failed"),
        ('exited 139 false 3 T false =on-failure ""', "failed"),
        ('created 128 false 0 T false =always "unknown runtime \\"nvidia\\""', "failed"),
        ('exited 137 false 0 T false =no ""', "stopped"),
        ('exited 1 false 0 T false =unless-stopped ""', "stopped"),
        ('paused 0 false 0 T false =no ""', "stopped"),
    ],
)
def test_a_container_that_crashed_is_told_from_one_that_was_stopped(fields, phase):
    (status,) = parse_containers(
        f"/cam {fields.replace(' T ', ' 2023-11-14T22:13:20.500000000Z ')}\n", MOMENT
    )
    assert (status.name, status.phase, status.age) == ("cam", phase, 10)


@pytest.mark.parametrize(
    ("shown", "phase", "kind"),
    [
        ("Id=user@1000.service", "running", "job"),
        ("Id=serial-getty@ttyTCU0.service", "running", "job"),
        ("Id=echo@3-127.0.0.1:7-127.0.0.1:5000.service", "running", "job"),
        ("Id=jetprov-revert.service", "running", "job"),
        ("Id=camera@0.service", "running", "service"),
        ("Type=oneshot RemainAfterExit=yes", "running", "service"),
        ("TriggeredBy=docker.socket", "running", "service"),
        ("UnitFileState=static FragmentPath=/lib/systemd/system/a.service", "running", "on demand"),
        ("UnitFileState=static FragmentPath=/etc/systemd/system/a.service", "running", "service"),
        # From systemd 254.
        ("ActiveState=activating SubState=auto-restart-queued Result=signal", "restarting", "service"),
        ("ActiveState=activating SubState=auto-restart RestartUSec=5s", "restarting", "service"),
        ("ActiveState=activating SubState=auto-restart RestartUSec=1min", "stopped", "service"),
        ("ActiveState=inactive Job=97", "starting", "service"),
    ],
)
def test_the_kinds_of_units(shown, phase, kind):
    text = f"Id=a.service LoadState=loaded ActiveState=active SubState=running {shown}".replace(" ", "\n")
    (status,) = parse_units(text, MOMENT)
    assert (status.phase, status.kind) == (phase, kind)


@pytest.mark.parametrize("parse", [parse_units, parse_containers])
def test_output_that_is_not_understood_is_quoted(parse):
    with pytest.raises(UnreadableOutput, match="Segmentation fault"):
        parse("Segmentation fault\n", MOMENT)

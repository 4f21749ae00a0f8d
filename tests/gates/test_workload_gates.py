"""The `service` and `http` gates, and how `audit` and `drift` name a workload that crashes."""

import pytest

from jetprov.errors import JetprovError
from jetprov.gates.util.served_figures import figure_in
from tests.checks.boards import FOREVER, REMOVE_ALL, START_ALL, program, unit
from tests.gates.measuring import declare, gate, gates_of, verdict

BOARDS = ["agx-xavier-32.7.4"]
CONF = "/boot/extlinux/extlinux.conf"
STATUS = '{"ok": true, "cameras": [{"fps": 29.5}, {"fps": "12"}], "a.b": {"c": 3}, "name": "front"}'
METRICS = """\
# HELP fps Frames a second, as in fps 1
fps{camera="0",note="a } \\" b"} 29.5 1700000000000
fps{camera="1"} 1.2e1\r
fps_total 900
queue NaN
"""


@pytest.mark.parametrize(
    ("body", "figure", "expected"),
    [
        (STATUS, "cameras.0.fps", 29.5),
        (STATUS, "$.cameras[1].fps", 12),
        (STATUS, "ok", 1),
        (STATUS, "a.b.c", 3),
        ("29.5\n", "$", 29.5),
        (METRICS, 'fps{camera="0"}', 29.5),
        (METRICS, "fps{ camera=1 }", 12),
        (METRICS, "fps_total", 900),
        (METRICS, "fps", "2 series match"),
        (METRICS, 'fps{camera="2"}', "no number"),
        (METRICS, "queue", "no number"),
        (STATUS, "name", "no number"),
        (STATUS, "cameras.2.fps", "no number"),
        (STATUS, "cameras", "no number"),
        ("<html>Sign in</html>", "fps", "Sign in"),
    ],
)
def test_the_figure_in_an_answer(body, figure, expected):
    if isinstance(expected, str):
        with pytest.raises(JetprovError, match=expected):
            figure_in(body, figure)
    else:
        assert figure_in(body, figure) == expected


@pytest.fixture
def units(work):
    yield work
    work.sh(REMOVE_ALL, check=False)


def measured(work, **gates):
    declare(work, gates)
    return gates_of(work.run("drift", "--gates").host)


def test_a_workload_is_measured_from_its_own_board(units):
    units.sh(
        f"cd /opt/app; echo '{STATUS}' > status.json; echo 'fps 20' > metrics\n"
        + unit("web", "cd /opt/app; sleep 1; exec python3 -m http.server 8000 --bind 127.0.0.1")
        + unit("dead", "exit 2")
        + START_ALL
    )
    url, at_once = "http://127.0.0.1:8000", {"ready_within": 0}
    gates = measured(
        units,
        fps=gate("http", url=f"{url}/status.json", figure="cameras.0.fps", min=28),
        slow=gate("http", url=f"{url}/metrics", figure="fps", min=28, **at_once),
        plain=gate("http", url=f"{url}/metrics"),
        gone=gate("http", url=f"{url}/gone?token=abcdefgh", **at_once),
        closed=gate("http", url="http://127.0.0.1:8001", **at_once),
        up=gate("service", unit="t-web", stable_for=1),
        dead=gate("service", unit="t-dead"),
        absent=gate("service", unit="t-absent"),
        box=gate("service", container="camera"),
    )
    assert {name: verdict(one) for name, one in gates.items()} == {
        "fps": ("passed", 29.5),
        "slow": ("failed", 20),
        "plain": ("passed", 200),
        "up": ("passed", 1),
        "dead": ("failed", 0),
        **dict.fromkeys(("gone", "closed", "absent", "box"), ("failed", None)),
    }
    assert gates["gone"]["message"] == f"{url}/gone answered 404 File not found, not 200"
    assert gates["dead"]["message"] == "t-dead.service has failed (exit code 2)"


def test_a_service_gate_waits_for_a_crash(start_memory):
    memory = start_memory("nano-32.7.4")
    memory.board.service("app", works=lambda board: False, crashes_after=8, restart="no", started=False)
    declare(memory, {"up": gate("service", unit="app")})
    memory.board.systemd.unit("app").start()
    assert gates_of(memory.run("drift", "--gates").host)["up"]["status"] == "failed"


def test_a_crash_loop_and_a_failed_unit_are_named(units):
    units.sh(unit("app", FOREVER, "Restart=always", "RestartSec=10ms") + unit("other") + START_ALL)
    play = units.playbook("- {name: Run it, systemd: {name: t-app, state: started}}")
    units.run("drift", play).expect(0)
    units.sh(
        program("app", "sleep 0.5; kill -ABRT $$") + "systemctl restart t-app; systemctl kill -s KILL t-other"
    )
    units.wait_for("[ $(systemctl show --value -p NRestarts t-app) -gt 0 ]")
    differences = {one["key"]: one for one in units.run("drift", play).expect(3).host["differences"]}
    assert differences["running:t-app.service"]["found"] == "restarting in a loop"
    assert differences["running:t-other.service"]["message"] == "t-other.service has failed (signal 9)"
    assert "restarting in a loop" in differences["task:Run it"]["found"]
    units.run("drift", "--accept").expect(3)
    units.sh(f"cp {CONF} /run/conf; printf 'FDT /a.dtb\\nOVERLAYS /boot/Image,/b\\n' >> {CONF}")
    findings = units.run("audit").host["findings"]
    units.sh(f"cp /run/conf {CONF}")
    named = {(one["rule"], one["subject"]) for one in findings}
    assert {("service-crash-loop", "t-app.service"), ("service-failed", "t-other.service")} <= named
    missing = [one["message"].split()[5] for one in findings if one["rule"] == "boot-file-missing"]
    assert (missing, "vendor-bsp" in dict(named)) == (["/a.dtb", "/b"], False)
    assert "restarting in a loop" in units.apply(play).expect(1).host["message"]

"""The probes' harder cases, and baselines, on lab boards."""

import json
import stat

import pytest

from tests.driving import Workspace
from tests.gates.measuring import BRIEF, DLA, GPU, TRTEXEC, YOLO, declare, gate, gates_of, measure, verdict

ORIN, TENSORRT_6, TENSORRT_10 = "agx-orin-35.4.1-1", "agx-xavier-32.3.1-1", "orin-nx-36.4.3-1"
SPEED = gate("latency", GPU, max_regression="10%", **BRIEF)
THROTTLE = "/sys/class/thermal/cooling_device0/cur_state"
CORE_0 = "/sys/bus/platform/devices/15880000.nvdla0/power/runtime_status"


@pytest.fixture(scope="module")
def lab(start_module_lab):
    return start_module_lab(*(host.removesuffix("-1") for host in (ORIN, TENSORRT_6, TENSORRT_10)))


@pytest.fixture
def work(lab, tmp_path):
    yield Workspace(lab, tmp_path)
    lab.sh(ORIN, "rm -rf /etc/lab-latency.json /var/lib/jetprov")
    lab.sh(ORIN, f"echo 0 > {THROTTLE}; echo suspended > {CORE_0}")


def slow_down(work, factor):
    work.sh(f"echo '{json.dumps({'slowdown': factor})}' > /etc/lab-latency.json", ORIN)


def test_contexts_are_counted_and_explained(work):
    work.sh(f"sed 's/8, 5, 2/8, 5, 1/' {GPU} > /tmp/old.engine", ORIN)
    gates = measure(
        work,
        ORIN,
        most=gate("dla_contexts", DLA, core=[0, 1], min=8, find_max=True),
        yolo=gate("dla_contexts", YOLO, min=3),
        budget=gate("dla_contexts", DLA, min=8, alongside={YOLO: 2}),
        timed=gate("dla_contexts", DLA, min=2, max_create_ms=0.0001),
        memory=gate("gpu_contexts", GPU, min=2, find_max=True, cap=256, keep_free_mib=0),
        missing=gate("dla_contexts", "/no such; engine", min=1),
        old=gate("engine_loads", "/tmp/old.engine"),
        hangs=gate("latency", DLA, core=0, max_ms=100, duration=600, timeout=3),
        sleeps=gate("command", cmd="echo begun; sleep 600", timeout=1),
        after=gate("dla_contexts", DLA, min=16),
    )
    assert verdict(gates["most"]) == ("passed", 16)
    assert [core["headroom"] for core in gates["most"]["details"]["cores"].values()] == [8, 8]
    assert verdict(gates["yolo"]) == ("failed", 2)
    assert "short of DLA slots" in gates["yolo"]["message"]
    assert verdict(gates["budget"]) == ("failed", 4)
    assert gates["budget"]["details"]["cores"]["0"]["loadables"] == {YOLO: 6, DLA: 1}
    assert verdict(gates["timed"]) == ("failed", 2)
    assert verdict(gates["memory"]) == ("passed", 152)
    assert "out of memory" in gates["memory"]["message"]
    assert gates["missing"]["message"] == "/no such; engine does not exist"
    assert "built by TensorRT 8.5.1, and the board has 8.5.2" in gates["old"]["message"]
    for name in ("hangs", "sleeps"):
        assert verdict(gates[name]) == ("failed", None)
        assert "ran out of time" in gates[name]["message"]
    assert gates["sleeps"]["output"] == "begun"
    assert verdict(gates["after"]) == ("passed", 16)


def test_a_busy_dla_is_left_alone_and_its_holder_named(work):
    work.sh(f"systemd-run --collect --unit camera {TRTEXEC} --loadEngine={DLA} --duration=600", ORIN)
    try:
        work.wait_for(f"grep -qx active {CORE_0}", ORIN)
        gates = measure(
            work,
            ORIN,
            busy=gate("dla_contexts", DLA, min=1),
            active=gate("dla_active", GPU),
            free=gate("dla_contexts", DLA, core=1, min=16),
        )
    finally:
        work.sh("systemctl stop camera", ORIN)
    assert [one["status"] for one in gates.values()] == ["not_measured", "not_measured", "passed"]
    assert "in use by trtexec (pid " in gates["busy"]["message"]
    assert "camera.service" in gates["busy"]["message"]


def test_wake_ups_do_not_pass_for_work_and_a_counter_may_wrap(work):
    counter = "/sys/bus/platform/devices/15880000.nvdla0/power/runtime_active_time"
    work.sh(
        f"""echo '{{"dla_wakeups": 2}}' >/etc/lab-latency.json; echo {2**31 - 300} >{counter}""", TENSORRT_6
    )
    try:
        (idle,) = measure(work, TENSORRT_6, idle=gate("dla_active", GPU, nsys="never")).values()
        assert int(work.sh(f"cat {counter}", TENSORRT_6)) < 0
    finally:
        work.sh("rm /etc/lab-latency.json", TENSORRT_6)
    assert (idle["status"], 15 <= idle["measured"] <= 50) == ("failed", True)


def test_without_an_activity_counter_other_evidence_is_needed(work):
    gates = {
        "dla": gate("dla_contexts", DLA, min=2),
        "gpu": gate("dla_contexts", GPU, min=2),
        "active": gate("dla_active", DLA, nsys="never"),
    }
    link = "/sys/bus/platform/devices/15880000.nvdla0"
    for host, expected in {ORIN: ["passed", "failed"], TENSORRT_6: ["not_measured"] * 2}.items():
        work.sh(f"mv {link} {link}.hidden", host)
        try:
            found = measure(work, host, **gates)
        finally:
            work.sh(f"mv {link}.hidden {link}", host)
        assert [one["status"] for one in found.values()] == [*expected, "not_measured"]


def test_tensorrt_6_cannot_count_on_the_second_core(work):
    gates = measure(
        work,
        TENSORRT_6,
        second=gate("dla_contexts", DLA, core=1, min=2),
        enqueue=gate("latency", GPU, max_enqueue_ms=100, **BRIEF),
    )
    assert [one["status"] for one in gates.values()] == ["not_measured"] * 2


def test_two_profiles_are_alternated_and_nsys_gets_its_own_flags(work):
    build = f"{TRTEXEC} --onnx=/opt/models/yolo.onnx --duration=0 --iterations=1 --saveEngine=/tmp/two.engine"
    for host in (ORIN, TENSORRT_10):
        work.sh(build, host)
    switch = gate("profile_switch", "/tmp/two.engine", max_ms=60_000, iterations=2)
    declare(work, {"switch": switch, "seen": gate("dla_active", DLA, nsys="required")})
    for host in work.apply("--gates", "--limit", f"{ORIN},{TENSORRT_10}").expect(0).hosts.values():
        gates = gates_of(host)
        assert list(gates["switch"]["details"]["patterns"]) == ["same", "alternating"]
        assert "nsys saw 20 DLA submissions in 20 inferences" in gates["seen"]["message"]
        assert gates["seen"]["details"]["nsys"]["hardware_events"] == 40


def test_small_slowdowns_add_up_and_an_intended_one_can_ship(work):
    declare(work, {"speed": SPEED})
    work.plan("--limit", ORIN).expect(0)
    assert not (work.folder / ".jetprov/history.sqlite").exists()
    first = measure(work, ORIN, speed=SPEED)["speed"]
    assert stat.S_IMODE((work.folder / ".jetprov/history.sqlite").stat().st_mode) == 0o600
    for factor, flags, status in [
        (1.07, [], "passed"),
        (1.14, [], "failed"),
        (1.14, ["--accept-regression"], "passed"),
        (1.2, [], "passed"),
    ]:
        slow_down(work, factor)
        found = measure(work, ORIN, *flags, speed=SPEED)["speed"]
        assert found["status"] == status
        if status == "failed":
            assert found["limit"] == pytest.approx(first["measured"] * 1.1)


def test_a_regression_is_undone_and_one_that_is_undone_is_not_accepted(work):
    play = work.playbook("""- copy: {content: '{"slowdown": 1.3}', dest: /etc/lab-latency.json}""")
    declare(work, {"speed": SPEED})
    assert work.apply(play, "--limit", ORIN).host["status"] == "rolled_back"
    declare(work, {"speed": SPEED, "app": gate("command", cmd="test ! -e /etc/lab-latency.json")})
    assert work.apply(play, "--limit", ORIN, "--accept-regression").host["status"] == "rolled_back"
    slow_down(work, 1.3)
    assert measure(work, ORIN, speed=SPEED)["speed"]["status"] == "failed"


def test_a_hot_board_is_no_regression_and_gives_no_baseline(work):
    measure(work, ORIN, speed=SPEED)
    work.sh(f"echo 3 > {THROTTLE}", ORIN)
    gates = measure(work, ORIN, speed=SPEED, new=SPEED, heat=gate("resources", max_throttled_percent=10))
    assert [one["status"] for one in gates.values()] == ["not_measured", "not_measured", "failed"]
    assert gates["speed"]["details"]["conditions"]["throttling"] == ["cpufreq-cpu0"]


def test_a_number_from_the_users_benchmark(work):
    fps = gate("command", cmd="cat /tmp/fps", figure=r"fps: (\S+)")
    relative = {**fps, "max_regression": "10%", "higher_is_better": True}
    work.sh("printf 'fps: 1\nfps: 100\n' > /tmp/fps", ORIN)
    gates = measure(
        work,
        ORIN,
        relative=relative,
        low={**fps, "min": 120},
        nan={**fps, "cmd": "echo fps: nan", "max": 1},
        silent={**fps, "cmd": "true", "max": 1},
        crashes={**fps, "cmd": "echo fps: 0; false", "max": 1},
    )
    assert list(map(verdict, gates.values())) == [("passed", 100), ("failed", 100), *[("failed", None)] * 3]
    work.sh("echo fps: 85 > /tmp/fps", ORIN)
    found = measure(work, ORIN, relative=relative)["relative"]
    assert (found["status"], found["limit"]) == ("failed", 90)


def test_an_engine_can_be_named_from_the_home_folder(work):
    work.sh(f"cp {GPU} /root/own.engine", ORIN)
    home = "~/own.engine"
    gates = measure(work, ORIN, loads=gate("engine_loads", home), room=gate("gpu_contexts", home, min=1))
    assert list(map(verdict, gates.values())) == [("passed", 1)] * 2


def test_removing_tensorrt_is_blamed_and_undone(work):
    status = "/var/lib/dpkg/status"
    work.sh(f"sed -E 's/^Package: (libnvinfer|tensorrt)/Package: no-\\1/' {status} > /tmp/status", ORIN)
    play = work.playbook(f"- copy: {{src: /tmp/status, remote_src: true, dest: {status}}}")
    declare(work, {"loads": gate("engine_loads", GPU)})
    host = work.apply(play, "--limit", ORIN).host
    assert (host["status"], host["gates"][0]["message"]) == ("rolled_back", "TensorRT is not installed")


def test_a_damaged_history_is_never_a_pass(work):
    work.write(".jetprov/history.sqlite", "not a database, but long enough to be taken for one")
    found = measure(work, ORIN, speed=SPEED)["speed"]
    assert found["status"] == "not_measured"
    assert "history.sqlite" in found["message"]


def test_mistakes_are_told_with_their_lines(work):
    mistakes = {
        "give a limit": gate("latency", GPU),
        "such as 10%": gate("latency", GPU, max_regression=0.1),
        "not a regular expression": gate("command", cmd="true", figure="(", max=1),
        "higher_is_better": gate("command", cmd="true", figure="(.)", max_regression="5%"),
        "'min' is above 'max'": gate("command", cmd="true", figure="(.)", min=2, max=1),
        "NAME:1x3x224x224": gate("engine_loads", GPU, shapes="1x3"),
    }
    declare(work, {f"gate-{number}": one for number, one in enumerate(mistakes.values())})
    said = work.apply().expect(2)
    for words in (*mistakes, "all.yml:"):
        assert words in said.stdout + said.stderr

"""Each gate passes, and fails, on every profile that it applies to. One run measures them all."""

import pytest

from jetprov.lab.profiles import profile_names
from tests.driving import Workspace
from tests.gates.measuring import BRIEF, DLA, GPU, declare, gate, gates_of, verdict

PROFILES = profile_names()
NO_DLA = {"nano-32.7.4", "orin-nano-36.4.3", "thor-38.4.0"}
UNUSABLE_DLA = "orin-nx-39.2.0"
BEFORE_TENSORRT_8 = {"agx-xavier-32.3.1": 8, "agx-xavier-32.4.3": 4}
WITH_DLA = sorted(set(PROFILES) - NO_DLA - {UNUSABLE_DLA})
SWITCH = {"iterations": 1, "repeats": 1}

GATES = {
    "loads": gate("engine_loads", GPU),
    "not-an-engine": gate("engine_loads", "/etc/passwd"),
    "fast": gate("latency", GPU, max_ms=1000, max_p99_ms=1000, min_qps=1, **BRIEF),
    "slow": gate("latency", GPU, max_ms=0.01, repeats=1, **BRIEF),
    "gpu-room": gate("gpu_contexts", GPU, min=3, keep_free_mib=0),
    "gpu-full": gate("gpu_contexts", GPU, min=3, keep_free_mib=1 << 30),
    "switch": gate("profile_switch", GPU, max_ms=60_000, **SWITCH),
    "slow-enqueue": gate("profile_switch", GPU, max_enqueue_ms=0.01, **SWITCH),
    "cool": gate("resources", min_free_mib=500, max_temperature=80, max_throttled_percent=0, duration=0.1),
    "hot": gate("resources", max_temperature=40, duration=0.1),
    "dla-room": gate("dla_contexts", DLA, min=4),
    "dla-full": gate("dla_contexts", DLA, min=17),
    "dla-on-gpu": gate("dla_contexts", GPU, min=2),
    "active": gate("dla_active", DLA, core=1, nsys="never"),
    "idle": gate("dla_active", GPU, nsys="never"),
    "app": gate("command", cmd="true"),
    "broken-app": gate("command", cmd="exit 3"),
}


@pytest.fixture(scope="module")
def measured(start_module_lab, tmp_path_factory):
    work = Workspace(start_module_lab(*PROFILES), tmp_path_factory.mktemp("work"))
    declare(work, GATES)
    hosts = work.apply("--gates").expect(1).hosts
    return {name.removesuffix("-1"): gates_of(host) for name, host in hosts.items()}


@pytest.mark.parametrize("profile", PROFILES)
def test_the_gates_that_every_board_has(measured, profile):
    gates = measured[profile]
    assert list(gates) == list(GATES)
    for passing, failing in [("loads", "not-an-engine"), ("fast", "slow"), ("cool", "hot")]:
        assert (gates[passing]["status"], gates[failing]["status"]) == ("passed", "failed")
    assert gates["not-an-engine"]["details"]["cause"] == "not_an_engine"
    assert verdict(gates["hot"]) == ("failed", 45.5)
    assert (verdict(gates["gpu-room"]), verdict(gates["gpu-full"])) == (("passed", 3), ("failed", 0))
    assert (verdict(gates["app"]), verdict(gates["broken-app"])) == (("passed", 0), ("failed", 3))
    assert gates["fast"]["details"]["conditions"]["temperature_c"] == 45.5
    assert gates["fast"]["details"]["conditions"]["power_mode"]


@pytest.mark.parametrize("profile", PROFILES)
def test_gates_of_one_engine_share_a_run(measured, profile):
    gates = measured[profile]
    assert "--iterations=3 " in gates["loads"]["output"]
    assert gates["loads"]["output"] == gates["fast"]["output"] == gates["slow"]["output"]


@pytest.mark.parametrize("profile", PROFILES)
def test_profile_switch_needs_a_tensorrt_that_has_the_call(measured, profile):
    expected = ["not_measured"] * 2 if profile in BEFORE_TENSORRT_8 else ["passed", "failed"]
    assert [measured[profile][name]["status"] for name in ("switch", "slow-enqueue")] == expected


@pytest.mark.parametrize("profile", WITH_DLA)
def test_the_dla_gates(measured, profile):
    gates = measured[profile]
    assert verdict(gates["dla-room"]) == ("passed", 4)
    assert verdict(gates["dla-full"]) == ("failed", BEFORE_TENSORRT_8.get(profile, 16))
    assert verdict(gates["dla-on-gpu"]) == ("failed", 0)
    assert (verdict(gates["active"]), verdict(gates["idle"])) == (("passed", 100), ("failed", 0))


def test_trtexec_is_not_believed_before_tensorrt_8(measured):
    six, seven = (measured[profile]["dla-full"] for profile in BEFORE_TENSORRT_8)
    assert six["details"]["cores"]["0"]["method"] == "python"
    assert "&&&& PASSED" in seven["output"]
    assert "short of DLA slots (TensorRT 7.1 is known to hold 4 loadables a core)" in seven["message"]


@pytest.mark.parametrize("profile", sorted(NO_DLA))
def test_a_board_with_no_dla_is_not_measured(measured, profile):
    for name in ("dla-room", "dla-on-gpu", "active"):
        assert verdict(measured[profile][name]) == ("not_measured", None)


def test_a_dla_that_tensorrt_cannot_use_never_passes(measured):
    gates = measured[UNUSABLE_DLA]
    assert {gates[name]["status"] for name in ("dla-room", "dla-on-gpu", "active", "idle")} == {"failed"}
    assert "known to see no DLA core" in gates["dla-room"]["message"]

"""Field cases A, B and E, from end to end. docs/field-cases.md tells them."""

import pytest

from tests.driving import Workspace, command_gate
from tests.gates.measuring import BRIEF, GPU, GROUPNORM, declare, gate, gates_of, verdict

ENGINE = "/opt/app/resnet50.engine"


def test_case_a_the_canary_loses_half_its_dla_contexts_and_the_fleet_is_spared(start_lab, tmp_path):
    work = Workspace(start_lab("agx-xavier-32.3.1:10"), tmp_path)
    engines = [{"onnx": "/opt/models/resnet50.onnx", "remote_src": True, "dest": ENGINE, "dla_core": 0}]
    work.declare(jetson_engines=engines)
    work.apply("--tags", "engines").expect(0)

    gates = {"dla": gate("dla_contexts", ENGINE, core=0, min=8)}
    gates["timed"] = gate("dla_contexts", ENGINE, min=1, method="python")
    declare(work, gates, jetson_engines=engines, jetson_l4t="32.4.3", jetson_bsp_upgrade=True)
    hosts = work.apply("--allow-reboot").expect(1).hosts
    (name,) = (name for name, host in hosts.items() if host["status"] != "not_attempted")
    canary = hosts.pop(name)
    assert (canary["status"], canary["reboots"]) == ("failed", 1)
    dla, timed = canary["gates"]
    assert list(map(verdict, dla["measurements"])) == [("passed", 8), ("failed", 4), ("failed", 4)]
    assert (dla["measured"], dla["limit"]) == (4, 8)
    assert timed["measurements"][1]["details"]["cores"]["0"]["create_ms"][0] >= 1000
    assert "BSP" in dla["after_task"]
    assert any("its tensorrt changed" in task["message"] for task in canary["tasks"])
    assert canary["facts"]["jetson"]["tensorrt"] == "7.1.3"
    work.sh(f"/usr/src/tensorrt/bin/trtexec --loadEngine={ENGINE} --useDLACore=0 --duration=0", name)
    assert len(hosts) == 9
    for other in hosts:
        assert "REVISION: 3.1" in work.sh("cat /etc/nv_tegra_release", other)


def test_case_b_the_pin_prevents_the_slow_kernel_and_the_gates_catch_it(start_lab, tmp_path):
    work = Workspace(start_lab("agx-xavier-32.7.2"), tmp_path)
    gates = {
        # Wide of the 87 ms and of no time at all, since a busy test machine adds its own.
        "switch": gate("profile_switch", GPU, max_ms=50, iterations=5),
        "enqueue": gate("latency", GPU, max_regression="10%", compare="enqueue_ms", **BRIEF),
    }
    declare(work, gates, jetson_l4t="32.7.2")
    work.apply("--gates").expect(0)
    work.sh("apt-get update && apt-get -y upgrade")
    assert "REVISION: 7.2" in work.sh("cat /etc/nv_tegra_release")

    declare(work, gates, jetson_l4t="32.7.4", jetson_bsp_upgrade=True)
    host = work.apply("--allow-reboot").expect(1).host
    switch, enqueue = gates_of(host).values()
    assert (switch["status"], enqueue["status"]) == ("failed", "failed")
    assert switch["measured"] >= 87
    assert [round(one["measured"]) for one in enqueue["measurements"][:2]] == [9, 21]
    assert "BSP" in switch["after_task"]


@pytest.mark.long
def test_case_b_one_canary_moves_and_nine_boards_are_untouched(start_lab, tmp_path):
    work = Workspace(start_lab("agx-xavier-32.7.2:10"), tmp_path)
    enqueue = f"/usr/src/tensorrt/bin/trtexec --loadEngine={GPU} --duration=0 --warmUp=0"
    quick = command_gate(enqueue + " | awk '/Enqueue Time: min/ { quick = $7 < 15 } END { exit !quick }'")
    for downgrade, status, l4t in ((True, "rolled_back", "32.7.2"), (False, "failed", "32.7.4")):
        moves = {"jetson_bsp_upgrade": True, "jetson_bsp_downgrade": downgrade}
        work.declare(jetson_l4t="32.7.4", jetson_gates=[quick], **moves)
        hosts = work.apply("--allow-reboot", "--canary", work.lab.hosts[0]).expect(1).hosts
        canary = hosts.pop(work.lab.hosts[0])
        assert (canary["status"], canary["facts"]["jetson"]["l4t"]) == (status, l4t)
        assert canary["gates"][0]["status"] == "failed"
        assert ("jetson_bsp_downgrade" in canary["remedy"]) == (not downgrade)
        assert [host["status"] for host in hosts.values()] == ["not_attempted"] * 9
    for other in hosts:
        assert (
            work.sh("test ! -e /var/lib/jetprov && apt-mark showhold && uname -r", other) == "4.9.253-tegra"
        )


def test_case_e_an_idle_dla_is_told_from_a_blind_profiler(start_lab, tmp_path):
    work = Workspace(start_lab("agx-orin-35.1.0"), tmp_path)
    work.sh("echo SECRET=hunter2 >> /etc/environment")
    declare(
        work,
        {
            "blind": gate("dla_active", GROUPNORM),
            "strict": gate("dla_active", GROUPNORM, nsys="required"),
            "fallback": gate("dla_active", GROUPNORM, nsys="never", max_gpu_layers=0),
            "idle": gate("dla_active", GPU),
        },
    )
    result = work.apply("--gates").expect(1)
    blind, _, fallback, idle = gates = gates_of(result.host).values()
    assert [one["status"] for one in gates] == ["passed", "failed", "failed", "failed"]
    assert "the profiler is blind: nsys saw 2 DLA submissions in 20 inferences" in blind["message"]
    assert blind["details"]["gpu_layers"] == ["InstanceNormalization_9"]
    assert "on the GPU: InstanceNormalization_9" in fallback["message"]
    assert "the DLA is idle" in idle["message"]
    assert "hunter2" not in result.stdout
    assert "PATH" not in result.stdout
    assert work.sh("find /tmp /root /home -name '*.nsys-rep' -o -name 'events*'") == ""

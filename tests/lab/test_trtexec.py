import json

import pytest

from tests.lab.shapes import shape

TRT6, TRT7, TRT82 = "agx-xavier-32.3.1-1", "agx-xavier-32.4.3-1", "agx-xavier-32.7.2-1"
TRT84, TRT85, TRT10 = "agx-orin-35.1.0-1", "agx-orin-35.4.1-1", "orin-nano-36.4.3-1"
ENGINES = {
    name: f"--loadEngine=/opt/models/{name}.engine" for name in ("resnet50-gpu", "resnet50-dla", "yolo-dla")
}
GPU, DLA, YOLO = ENGINES.values()
TRTEXEC = "/usr/src/tensorrt/bin/trtexec"
BRIEFLY = "--duration=0 --warmUp=0 --iterations=1"
CORES = "/sys/bus/platform/devices/*.nvdla[0-9]"


def trtexec(fleet, host, flags):
    return fleet.sh(host, f"PATH=$PATH:/usr/src/tensorrt/bin; trtexec {BRIEFLY} {flags}", check=False)


def lines_from(marker, text):
    lines = shape(text)
    start = next(index for index, line in enumerate(lines) if marker in line)
    return [line for line in lines[start:] if line.startswith("[I]") and "[TRT]" not in line]


@pytest.mark.parametrize(
    ("host", "sample", "marker"),
    [
        (TRT6, "trt6.0-xavier-month-zero.txt", "Average over"),
        (TRT7, "trt7.1-gpu-pass.log", "Starting inference"),
        (TRT82, "trt8.0-nano-gpu-pass.log", "Starting inference"),
        (TRT84, "trt8.4-xavier-pass-summary.txt", "Performance summary"),
        (TRT85, "trt8.5-orin-dla-engine-pass.stdout.log", "Starting inference"),
    ],
)
def test_timings_have_the_shape_of_that_versions(fleet, samples, host, sample, marker):
    ours = lines_from(marker, trtexec(fleet, host, f"{GPU} --iterations=2 --avgRuns=2").stdout)
    real = lines_from(marker, (samples / "tensorrt" / sample).read_text())
    assert list(dict.fromkeys(ours)) == list(dict.fromkeys(real))


def test_exported_times_have_a_real_files_keys(fleet, samples):
    real = json.loads((samples / "tensorrt/trt8.4-x86-exportTimes.json").read_text())
    ours = fleet.sh(TRT84, f"{TRTEXEC} {GPU} {BRIEFLY} --exportTimes=/run/times > /dev/null; cat /run/times")
    assert list(json.loads(ours.stdout)[0]) == list(real[0])


@pytest.mark.parametrize(("engine", "contexts"), [(DLA, 16), (YOLO, 2)])
def test_orin_holds_16_loadables_a_core(fleet, engine, contexts):
    assert trtexec(fleet, TRT85, f"{engine} --useDLACore=0 --streams={contexts}").returncode == 0
    refused = trtexec(fleet, TRT85, f"{engine} --useDLACore=0 --streams=20")
    assert refused.returncode == 1
    assert f"[E] Unable to create execution context for stream {contexts}." in refused.stderr
    assert "&&&& FAILED TensorRT.trtexec [TensorRT v8502] # " in refused.stdout


def test_tensorrt_7_passes_with_four_of_eight_contexts(fleet, samples):
    done = trtexec(fleet, TRT7, f"{DLA} --useDLACore=0 --streams=8")
    assert done.returncode == 0
    assert "&&&& PASSED TensorRT.trtexec # " in done.stdout
    # The forum that this sample comes from turned ".." into an ellipsis.
    real = (samples / "tensorrt/trt7.1-xavier-dla-context-failure-trtexec.txt").read_text().replace("…", "..")
    assert shape(done.stderr) == shape(real) * 4
    assert done.stderr.splitlines()[4].startswith("[E] [TRT] FAILED_ALLOCATION")


@pytest.mark.parametrize(
    ("host", "flags"),
    [
        (TRT6, f"{DLA} --useDLACore=0 --streams=50"),
        (TRT85, f"{GPU} --useDLACore=0 --streams=20"),
        (TRT10, f"{GPU} --useDLACore=0 --infStreams=20"),
        (TRT85, "--loadEngine=/etc/passwd --buildOnly"),
    ],
)
def test_a_false_pass(fleet, host, flags):
    done = trtexec(fleet, host, flags)
    assert (done.returncode, "&&&& PASSED" in done.stdout) == (0, True)


@pytest.mark.parametrize(
    ("host", "flags", "error"),
    [
        (TRT85, "--loadEngine=/missing", "Error opening engine file"),
        (TRT85, "--loadEngine=/etc/passwd", "Magic tag does not match"),
        (TRT85, "--loadEngine=<(head -c 999 /opt/models/yolo-dla.engine)", "Mismatch between allocated"),
        (TRT85, "--loadEngine=<(sed 's/8, 5, 2/8, 5, 1/' /opt/models/yolo-dla.engine)", "8.5.2 got 8.5.1"),
        (TRT85, "--loadEngine=<(sed 's/, 87,/, 72,/' /opt/models/yolo-dla.engine)", "8.7 got compute 7.2"),
        (TRT85, "--onnx=/etc/passwd", "Failed to parse onnx file"),
        (TRT85, "--onnx=/opt/models/yolo.onnx --useDLACore=0", "GPU fallback is not enabled"),
        (TRT85, f"{GPU} --infStreams=2", "Unknown option: --infStreams 2"),
        (TRT10, f"{GPU} --workspace=2048", "Unknown option: --workspace 2048"),
        (TRT10, "--onnx=/opt/models/resnet50.onnx --useDLACore=0", "Cannot create DLA engine, 0 not"),
        ("orin-nx-39.2.0-1", "--onnx=/opt/models/resnet50.onnx --useDLACore=0", "Cannot create DLA engine"),
    ],
)
def test_a_failure_is_told_on_stderr(fleet, host, flags, error):
    done = trtexec(fleet, host, flags)
    assert done.returncode == 1
    assert error in done.stderr
    assert "[E]" not in done.stdout


def test_a_built_engine_shows_its_placement_and_loads(fleet):
    flags = (
        "--onnx=/opt/models/yolo.onnx --useDLACore=1 --allowGPUFallback --buildOnly --saveEngine=/run/built"
    )
    assert trtexec(fleet, TRT85, flags).stdout.count("[DlaLayer] {ForeignNode[") == 6
    assert "for stream 2." in trtexec(fleet, TRT85, "--loadEngine=/run/built --streams=3").stderr


def test_an_engines_header_is_laid_out_like_a_real_one(fleet, samples):
    rows = [row.split() for row in (samples / "tensorrt/plan-headers.txt").read_text().splitlines()]
    real = bytes.fromhex(next(row[2] for row in rows if row[0] == "engine-8.2.1.8"))
    ours = bytes.fromhex(fleet.sh(TRT82, "od -An -vtx1 -N48 /opt/models/resnet50-gpu.engine").stdout)
    assert (ours[:16], ours[24:44]) == (real[:16], real[24:44])


def test_only_dla_work_counts_as_activity_and_only_on_its_core(fleet):
    def active_ms():
        return list(map(int, fleet.sh(TRT85, f"cat {CORES}/power/runtime_active_time").stdout.split()))

    before = active_ms()
    trtexec(fleet, TRT85, f"{GPU} --useDLACore=0")
    fleet.sh(
        TRT85, f"setpriv --reuid nvidia --regid nvidia --init-groups {TRTEXEC} {DLA} {BRIEFLY} --useDLACore=1"
    )
    after = active_ms()
    assert after[0] == before[0]
    assert after[1] > before[1]


def test_a_workload_holds_the_node_and_its_slots_until_it_ends(fleet):
    status = f"cat {CORES}/power/runtime_status"
    fleet.sh(TRT85, f"systemd-run --collect --unit workload {TRTEXEC} {YOLO} --useDLACore=0 --duration=600")
    try:
        fleet.sh(TRT85, f"timeout 20 sh -c 'until {status} | grep -q active; do sleep 0.05; done'")
        assert fleet.sh(TRT85, status).stdout.split() == ["active", "suspended"]
        assert "-> /dev/nvhost-ctrl-nvdla0" in fleet.sh(TRT85, "ls -l /proc/$(pgrep trtexec)/fd").stdout
        assert "for stream 10." in trtexec(fleet, TRT85, f"{DLA} --useDLACore=0 --streams=16").stderr
        assert trtexec(fleet, TRT85, f"{DLA} --useDLACore=1 --streams=16").returncode == 0
    finally:
        fleet.sh(TRT85, "systemctl stop workload")
    assert fleet.sh(TRT85, status).stdout.split() == ["suspended", "suspended"]
    assert trtexec(fleet, TRT85, f"{DLA} --useDLACore=0 --streams=16").returncode == 0

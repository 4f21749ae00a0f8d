"""The parsers, on what real boards printed."""

from dataclasses import astuple

import pytest

from jetprov.errors import JetprovError, UnreadableOutput
from jetprov.jetson.tegrastats import parse_tegrastats
from jetprov.tensorrt import layers, nsys, plan_header, timings, trtexec
from jetprov.tensorrt.causes import cause_of


@pytest.fixture
def read(samples):
    """By the start of a name. Both streams of one run come together."""

    def read(start):
        paths = sorted((samples / "tensorrt").glob(f"{start}*"), reverse=True)
        assert paths
        return "".join(path.read_text() for path in paths)

    return read


@pytest.mark.parametrize(
    ("name", "version", "expected"),
    [
        ("trt6.0-xavier-dla", None, (6.08014, 6.21517, 6.04887, 164.47, None)),
        ("trt6.0-xavier-month", None, (55.3944, 59.9569, 55.2518, 18.0524, None)),
        ("trt7.1-gpu", None, (26.9689, 27.1187, 26.9075, 37.0368, 1.80298)),
        ("trt8.0", "8.0.1", (50.3716, 50.7354, 50.0959, 19.8576, 0.823792)),
        ("trt8.4-xavier", "8.4.0", (0.401947, 0.420288, 0.388443, 41087.7, 0.0871582)),
        ("trt8.5-orin", "8.5.2", (23.0535, 37.53, 22.8822, 2.45568, 1.42529)),
        ("trt8.6", "8.6.0", (0.0517578, 0.0630798, 0.0439453, 21009.2, 0.0253906)),
    ],
)
def test_timings(read, name, version, expected):
    assert astuple(timings.parse_timings(read(name))) == pytest.approx(expected, abs=1e-3)
    assert trtexec.parse_log(read(name)).version == version


def test_the_other_forms_of_timings(read):
    average = read("trt7.1-xavier-dla-average")
    assert timings.parse_averages(average) == [timings.Average(7.01389, 7.03811, 0.338025)]
    with pytest.raises(UnreadableOutput):
        timings.parse_timings(average)
    exported = timings.parse_exported_times(read("trt8.4-x86-export"))
    assert exported.p99_ms >= 1.93843 > exported.median_ms > 1.91
    assert exported.qps == pytest.approx(20_000 / (42.0803 - 3.68333))
    assert timings.timed_seconds(read("trt8.5-orin")) == 4.07219


@pytest.mark.parametrize("name", ["trt7.1-gpu", "trt8.0", "trt8.4-xavier", "trt8.5-orin", "trt8.6"])
def test_a_pass_needs_its_exit_code_its_verdict_and_no_error(read, name):
    log = read(name)
    assert trtexec.contexts_made(log, 0, 8) == 8
    assert trtexec.contexts_made(log.replace("&&&&", "[01/19/2022-18:43:23] &&&&"), 0, 8) == 8
    for output, code in [(log, 1), (log.replace("&&&& PASSED", ""), 0), (log + "\n[E] Error[1]: x", 0)]:
        with pytest.raises(JetprovError):
            trtexec.contexts_made(output, code, 8)


@pytest.mark.parametrize(
    ("name", "verdict", "cause"),
    [
        ("trt7.1-xavier-nx", "FAILED", None),
        ("trt7.1-xavier-dla-context-failure-api", None, "dla_full"),
        ("trt8-x86-wrong", None, "wrong_gpu"),
        ("trt8.2-jetson", None, "tensorrt_version"),
        ("trt8.2-library", None, "tensorrt_version"),
        ("trt8.2-x86", "FAILED", None),
        ("trt8.5-xavier", "FAILED", None),
        ("trt10.3", "FAILED", "unknown_flag"),
        ("trt10.16-orin", None, "no_dla"),
        ("trt10.16-x86", "PASSED", None),
        ("jit-disabled", None, None),
    ],
)
def test_a_run_with_no_inference_fails_even_with_exit_code_0(read, name, verdict, cause):
    with pytest.raises(trtexec.TensorrtFailed) as failure:
        trtexec.require_inference(read(name), 0)
    assert (trtexec.parse_log(read(name)).verdict, getattr(failure.value.cause, "kind", None)) == (
        verdict,
        cause,
    )


def test_the_false_passes_of_tensorrt_6_and_7(read):
    lost = read("trt7.1-xavier-dla-context-failure-trtexec") * 4
    assert trtexec.contexts_made(read("trt7.1-gpu") + lost, 0, 8) == 4
    with pytest.raises(trtexec.NoEvidence):
        trtexec.contexts_made(read("trt6.0-xavier-dla") + "&&&& PASSED TensorRT.trtexec # x", 0, 8)
    assert (
        cause_of(read("trt8.2-library")).text
        == "the engine was built by TensorRT 8.2.1, and the board has 8.2.3"
    )


def test_layers(read):
    built = layers.parse_build_log(read("trt8-orin"))
    assert (built.loadables, len(built.on_gpu), built.on_gpu[1]) == (5, 6, "InstanceNormalization_5")
    assert layers.parse_build_log(read("trt8.0")).loadables == 0
    assert layers.parse_build_log(read("trt8.5-orin")) is layers.parse_build_log(read("deepstream")) is None
    assert layers.over_subgraph_limit(read("deepstream")) == ("conv_30", "conv_37")
    listed = layers.parse_listing(read("trt10.16-x86"))
    assert (listed.loadables, len(listed.on_gpu), listed.on_gpu[0]) == (0, 9, "node_conv2d + node_relu")


def test_plan_headers(read):
    rows = [line.split() for line in read("plan-headers").splitlines()[1:]]
    headers = [plan_header.parse_header(bytes.fromhex(digits)) for _, _, digits in rows]
    assert [one.tensorrt for one in headers] == [(8, 2, 1, 8), (8, 6, 1, 6), (10, 0, 1, 6), None]
    for header, (_, size, _) in zip(headers[:3], rows, strict=False):
        assert plan_header.defect(header, int(size)) is None
        assert "incomplete" in plan_header.defect(header, int(size) - 1)
    assert plan_header.mismatch(headers[0], (8, 2, 1)) is None
    assert plan_header.mismatch(headers[0], (8, 2, 3))


def test_nsys(read):
    for number, events in [(1, 2019), (2, 1678)]:
        counts = nsys.event_counts(read(f"nsys2022.3-orin-diagnostics-{number}"))
        assert (counts["NvMedia"], counts["other accelerators"]) == (2, events)
    diagnostics, summary = read("nsys2023.2-orin-dla-diag"), read("nsys2023.2-orin-dla-nvtx")
    assert nsys.event_counts(diagnostics) == {"NVTX": 920, "CUDA": 4392, "cuDNN": 15}
    assert nsys.dla_submissions(summary, diagnostics) == 66
    assert nsys.range_counts(summary)["cuDLA:cudlaModuleLoadFromMemory"] == 6


# Free memory, cores that are on, the GPU's load and clock, the hottest sensor, and the module's power.
TEGRASTATS = {
    "agx_orin_r35_gr3d2_root": (61513, 12, 0, 0, 42.593, None),
    "agx_orin_r35_list_root": (58480, 12, 0, 0, 44.562, None),
    "agx_orin_r36.5_user": (60404, 12, 0, None, 42, None),
    "agx_orin_r36_root": (44888, 8, 39, 305, 43.906, None),
    "agx_xavier_root": (14091, 4, 0, 114, 34, None),
    "nano_r32_root": (2719, 4, 0, 76, 34.5, 1003),
    "nano_r32_user": (2055, 2, 0, None, 48, 1154),
    "orin_nano_r36_root": (1435, 6, 63, 621, 53.968, 12479),
    "orin_nano_r39.2_root": (4636, 6, 0, 305, 46.843, 3582),
    "thor_r38.4_root": (20507, 14, None, 314, 38.875, 19780),
    "thor_r38_no_gpu_fields": (122884, 14, None, None, 31.656, 16670),
    "tx2_user": (5217, 6, None, None, 41, 3624),
    "xavier_nx_r35_user": (4560, 4, 22, None, 40, 5542),
}


def test_tegrastats(samples):
    found = {}
    for path in (samples / "power/tegrastats").iterdir():
        one = parse_tegrastats(path.read_text())[0]
        cores, hottest = sum(load is not None for load in one.cpu_loads), max(one.temperatures.values())
        found[path.stem] = (one.ram_free_mib, cores, one.gpu_load, one.gpu_mhz, hottest, one.module_mw)
        assert min(one.temperatures.values()) > 0
    assert found == TEGRASTATS

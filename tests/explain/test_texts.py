"""`explain` on made-up texts, for what the samples do not show."""

import json
import subprocess
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jetprov.errors import InputError
from jetprov.explain.run import MOST_MIB, explain
from tests.driving import JETPROV

BANNER = "&&&& {} TensorRT.trtexec [TensorRT v8201] # trtexec --loadEngine=a.engine {}\n"
AVERAGE = (
    "[I] Average on 10 runs - GPU latency: 20 ms - Host latency: 22 ms (end to end 22 ms, enqueue {} ms)\n"
)
STATS = "RAM {}/4000MB (lfb 1x4MB) CPU [5%@102,6%@102] EMC_FREQ 0%@204 GR3D_FREQ 0%@76 GPU@{}C\n"
UPGRADE = "nvidia-l4t-core:arm64 (32.7.2-20220420143418, 32.7.4-20230608211515)"
HISTORY = f"Start-Date: 2026-01-02  03:04:05\nCommandline: apt upgrade\nUpgrade: {UPGRADE}\n"
PLAN = "1 upgraded, 0 newly installed, 0 to remove and 0 not upgraded.\n"
SETTING = "NVPM VERB: PARAM CPU_ONLINE: ARG CORE_4: PATH /cpu4/online: REAL_VAL: 0 CONF_VAL: 1\n"
TEXTS = [
    (BANNER.format("RUNNING", ""), "no-verdict"),
    (
        "[E] Engine deserialization failed\n" + BANNER.format("PASSED", "--buildOnly"),
        "false-pass tensorrt-error",
    ),
    (
        "[E] Unable to create execution context for stream 2.\n"
        + BANNER.format("FAILED", "--streams=8 --useDLACore=0"),
        "contexts-lost",
    ),
    ("[TRT] [E] Skipping tactic 3 due to out of memory\n" + BANNER.format("PASSED", ""), ""),
    (
        "[TRT] [E] Cuda Runtime (no kernel image is available for execution on the device)\n",
        "no-code-for-gpu",
    ),
    ("[W] [TRT] Layer 'a' (TOPK): Unsupported on DLA. Switching this layer's device type\n", "gpu-fallback"),
    ("Orin with CUDA capability sm_87 is not compatible with the current PyTorch\n", "no-code-for-gpu"),
    ("cuModuleLoadData: CUDA_ERROR_UNSUPPORTED_PTX_VERSION\n", "ptx-too-new"),
    ("Cuda failure: status=801\n", "cuda-error"),
    ("NvMapMemAllocInternalTagged: 1075072515 error 12\n", "nvmap-refused"),
    (
        STATS.format(100, 40) + STATS.format(3900, 91) + STATS[:10].format(1) + "0MB (lfb 1x",
        "low-memory running-hot",
    ),
    ("NVPM WARN: power mode is not set!\n", "power-mode-not-live"),
    (f"NVPM VERB: Current mode: NV Power Mode: MAXN\n0\n{SETTING}", "power-mode-not-live"),
    ("NVPM ERROR: request for bad power mode 9\n", "mode-unknown"),
    ("/sys/kernel/debug/bpmp/debug/clk/emc/mrq_rate_locked:1\n", "stored-locked"),
    ("R34 (release), REVISION: 1.1, GCID: 1\n", "developer-preview"),
    (
        "hi  nvidia-l4t-core 35.4.1-20230801124926\nhF  nvidia-l4t-cuda 35.3.1-20230319081403\n",
        "dpkg-unfinished mixed-bsp",
    ),
    ("nvidia-l4t-core/stable 35.1.0-2 arm64 [upgradable from: 34.1.1-20220516211757]\n", "developer-preview"),
    (HISTORY, "apt-failed bsp-moved known-fault"),
    (f"The following packages will be upgraded:\n  curl nvidia-l4t-core\n{PLAN}", "unpinned-bsp-moves"),
    (f"The following packages will be upgraded:\n  curl\n{PLAN}", ""),
    ("Unpacking libnvinfer8 (8.5.3-1) over (8.5.2-1) ...\n", "bsp-moved"),
    ("2026-01-02 03:04:05 upgrade libnvinfer8:arm64 8.5.2-1 8.5.3-1\n", "bsp-moved"),
    ("E: Could not get lock /var/lib/dpkg/lock-frontend\n", "apt-locked"),
    (f"SOC family:tegra234\n{STATS.format(100, 40)}", "unreadable-text"),
]


@pytest.mark.parametrize(("text", "rules"), TEXTS, ids=[rules for _, rules in TEXTS])
def test_what_a_text_shows(text, rules):
    assert (
        sorted(one.rule for one in explain(text.encode(), "").findings if one.severity != "info")
        == rules.split()
    )


def test_case_b():
    before, after = (AVERAGE.format(ms) + BANNER.format("PASSED", "") for ms in (9, 21))
    report = explain(f"{before}{HISTORY}End-Date: 2026-01-02  03:14:05\n{after}".encode(), "")
    said = {one.rule: f"{one.message} {one.remedy}" for one in report.findings}
    assert (
        "apt upgrade (2026-01-02 03:04:05 on the board's clock) moved L4T from 32.7.2 to 32.7.4"
        in said["bsp-moved"]
    )
    assert "enqueue from 9 to 21 ms (+133%)" in said["runs-differ"]
    assert "field case B" in said["known-fault"]
    assert "field case B" in said["enqueue-bound"]


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b"Dear forum, my board is slow", "no text that jetprov knows: 'Dear forum, my board is slow'"),
        (b" \r\n", "there is no text"),
        (b"\x7fELF\0\0\1", "this is not text"),
        (
            b"\n\nSOC family:tegra234\n",
            "a.log:3: cannot understand jetson_clocks --show: 'SOC family:tegra234'",
        ),
        (b"x" * ((MOST_MIB << 20) + 1), "more than 16 MiB"),
        (b"NV Power Mode: MAXN\n" + b"9" * 5000, "cannot understand the output of nvpmodel"),
        (
            b"SOC family:tegra234  Machine:X\nOnline CPUs: 0\n"
            b"cpu0: Online=1 Governor=schedutil MinFreq=1 MaxFreq=%s CurrentFreq=1\n"
            b"GPU MinFreq=1 MaxFreq=1 CurrentFreq=1\nEMC MinFreq=1 MaxFreq=1 CurrentFreq=1 FreqOverride=0\n"
            % (b"9" * 400),
            "cannot understand the output of jetson_clocks",
        ),
    ],
    ids=range(7),
)
def test_what_cannot_be_explained_is_an_error(data, problem):
    with pytest.raises(InputError, match=problem):
        explain(data, "a.log")


LINES = [line for text, _ in TEXTS for line in text.splitlines()]
cut_lines = st.tuples(st.sampled_from(LINES), st.integers(0, 150), st.text(max_size=3))


@given(st.lists(cut_lines, max_size=6))
def test_damaged_text_is_explained_or_refused(pieces):
    text = "\n".join(line[:end] + more for line, end, more in pieces)
    with suppress(InputError):
        assert json.loads(explain(text.encode(), "").to_json())["parts"]


def test_the_command_reads_standard_input_and_prints_hostile_text_as_text():
    text = "[TRT] [E] [red]no[/red] \x1bc\x07\u202e\n".encode() + b"\xff"
    done = subprocess.run([JETPROV, "explain"], input=text, capture_output=True)
    assert done.returncode == 3
    assert rb"[red]no[/red] \x1bc\x07\u202e" in done.stdout

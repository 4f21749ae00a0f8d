"""`explain` on short errors from public reports."""

import pytest

from jetprov.explain.run import explain

# By file: the rules of its findings, words that its explanation has, and words that it must not have.
CASES = {
    "apt-clock-behind": ("clock-skew", ["about 230 days behind"], []),
    "dla-compiler-import": ("tensorrt-broken", ["nvidia-l4t-dla-compiler", "another image"], []),
    "docker-bridge": ("known-fault", ["28.0.0", "ip_set"], []),
    "docker-runtime": ("container-runtime-missing", ["nvidia-ctk runtime configure --runtime=docker"], []),
    "mode-list-in-report": ("other-text", ["3 modes"], []),
    "nvmap-permission": ("gpu-not-permitted", ["group video"], []),
    "nvmap-then-oom": ("nvmap-refused", ["page cache"], ["sm_87"]),
    "nvpmodel-early-boot": ("mode-not-set", ["not there yet", "Restart=on-failure"], ["as root"]),
    "nvpmodel-old-verbose": (
        "",
        ["MAXQ, with id 1", "MAXP_CORE_ARM, with id 3"],
        ["1 mode", "Mode 0", "--verbose"],
    ),
    "release-after-label": ("known-fault", ["36.4.7", "NvMap"], []),
    "thor-clocks": ("", ["GPU at up to 1386 MHz"], []),
    "torch-cpu": ("torch-without-cuda", ["this JetPack"], []),
    "torch-nvml-assert": ("cuda-out-of-memory", ["cudaMalloc"], []),
    "trtexec-help": ("", ["TensorRT 10.3.0"], []),
}


@pytest.mark.parametrize("name", CASES)
def test_it_names_the_cause(samples, name):
    rules, said, unsaid = CASES[name]
    report = explain((samples.parent / "faults" / "explain" / f"{name}.txt").read_bytes(), name)
    assert [one.rule for one in report.findings] == rules.split()
    text = " ".join([*report.parts[0].shows, *(f"{one.message} {one.remedy}" for one in report.findings)])
    assert [words for words in (*said, *unsaid) if words in text] == said

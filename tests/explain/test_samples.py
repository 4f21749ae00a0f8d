"""`explain` on what real devices printed."""

from fnmatch import fnmatch

import pytest

from jetprov.errors import InputError
from jetprov.explain.run import explain

# The first pattern that fits a sample gives its kind.
KINDS = {
    "tensorrt/*exportTimes.json": "trtexec-times",
    "tensorrt/trt*": "trtexec",
    "tensorrt/deepstream-*": "trtexec",
    "tensorrt/nsys*": "nsys",
    "tensorrt/jit-*": "cuda-error",
    "power/tegrastats/*": "tegrastats",
    "power/clocks/show_*": "jetson-clocks",
    "power/clocks/store_*": "jetson-clocks-store",
    "power/nvpmodel/*": "nvpmodel",
    "power/conf/*": "nvpmodel-conf",
    "bsp/*nv_tegra_release*": "nv-tegra-release",
    "bsp/*dpkg*": "dpkg",
    "bsp/*showhold.txt": "apt-holds",
    "bsp/apt/log-*": "apt-transcript",
}
LEFT_OUT = {
    "cuda/*.tar.gz": "binaries, which inspect and cache inspect read",
    "cuda/probe.cu": "source code",
    "cuda/cuobjdump-*": "it hides the containers that a verdict needs; inspect reads the library",
    "tensorrt/plan-headers.txt": "a table that was made of engines' first bytes, which no program prints",
    "bsp/apt/index-*": "tables that were made of a repository's index, which no program prints",
    "bsp/device-tree/*": "a table that was made of device trees, which no program prints",
    "bsp/apt/source-*": "apt's configuration, which audit judges against the installed release",
    "bsp/extlinux/*": "the boot loader's configuration, which audit judges against the files in /boot",
    "bsp/nvbootctrl/*": "the firmware's state, which audit judges against the bootloader package",
    "bsp/nv_boot_control/*": "the flash record, which facts believes only beside the device tree",
    "bsp/versions/*": "a version, which says itself",
    "bsp/*/model.txt": "free text",
    "bsp/*/uname-a.txt": "one kernel version spans up to six releases",
}
# Every error and warning, by the sample's name. The others have none.
FOUND = {
    "log-r32.7.1-bootloader-postinst-failed.txt": "bootloader-not-installed dpkg-unfinished",
    "log-r32.7.4-conffile-prompt.txt": "conffile-prompt known-fault",
    "log-r36.4.4-vendor-carrier-tail.txt": "bootloader-not-installed dpkg-unfinished",
    "apt-mark-showhold.txt": "bsp-partly-held",
    "dpkg-query-l4t.txt": "known-fault",
    "dpkg-l-r32.7.4.txt": "bsp-unpinned known-fault",
    "r32.4.2-t210.txt": "developer-preview",
    "r32.7.4-t186.txt": "known-fault",
    "r34.1.1.txt": "developer-preview",
    "r36.2.0-with-checksums.txt": "developer-preview",
    "r36.4.7.txt": "known-fault",
    "show_*_unlocked.txt": "clocks-not-locked",
    "show_*_not_root.txt": "not-root",
    "show_*_super_in_name_only.txt": "clocks-not-locked super-in-name-only",
    "m_mask_write_failed_r35.txt": "mode-mask-refused",
    "m_reboot_*": "mode-needs-reboot",
    "deepstream-dla-subgraph-limit.txt": "dla-subgraph-limit",
    "jit-disabled-*": "jit-disabled",
    "nsys2022.3-*": "profiler-blind",
    "*-no-dla-core.txt": "no-dla",
    "*-unknown-option.txt": "unknown-flag",
    "*-dla-context-failure-*": "contexts-lost",
    "*-dla-build-failed.txt": "dla-build-fault",
    "*-gpu-fallback-layers.txt": "gpu-fallback",
    "*-wrong-gpu.txt": "wrong-gpu",
    "*-version-mismatch.txt": "tensorrt-version",
    "trt8.*-failed*.log": "failed-without-reason",
}


def looked_up(table, name):
    return next((value for pattern, value in table.items() if fnmatch(name, pattern)), None)


def walk(samples):
    files = (path for path in sorted(samples.rglob("*")) if path.is_file() and path.name != "SOURCES.md")
    return [(path, looked_up(KINDS, str(path.relative_to(samples)))) for path in files]


def explained(*texts):
    return explain("".join(texts).encode(), "pasted")


def said(report, rule):
    return next(f"{one.message} {one.remedy}" for one in report.findings if one.rule == rule)


@pytest.fixture
def read(samples):
    return lambda name: next(samples.rglob(name)).read_text()


def test_every_sample_is_explained_or_left_out_for_a_reason(samples):
    for path, kind in walk(samples):
        if kind:
            report = explain(path.read_bytes(), path.name)
            found = sorted(one.rule for one in report.findings if one.severity != "info")
            wanted = (looked_up(FOUND, path.name) or "").split()
            assert (report.kind, len(report.parts), found) == (kind, 1, wanted), path
            assert report.exit_code == (3 if wanted else 0)
        else:
            assert looked_up(LEFT_OUT, str(path.relative_to(samples))), path
            with pytest.raises(InputError):
                explain(path.read_bytes(), path.name)


def test_a_sample_reads_the_same_as_people_paste_it(samples):
    for path, kind in walk(samples):
        if kind:
            lines = path.read_text().split("\n")
            forum = [
                "\ufeffAny idea?",
                "```text",
                "me@orin:~$ sudo it",
                *lines,
                "me@orin:~$",
                "```",
                "Thanks!",
            ]
            coloured = "\r\n".join(f"\x1b[1;32m{line}\x1b[0m" for line in forum).encode()
            quoted = "\n".join(f">     {line}" for line in lines).encode("utf-16")
            clean = explain(path.read_bytes(), "")
            for pasted in (explain(coloured, ""), explain(quoted, "")):
                assert (pasted.kind, pasted.values) == (clean.kind, clean.values), path
                assert pasted.parts[0].findings == clean.parts[0].findings, path


def test_all_samples_in_one_session_are_told_apart(samples):
    known = [(path, kind) for path, kind in walk(samples) if kind]
    report = explained(*(f"$ cat it\n{path.read_text()}\n" for path, _ in known))
    assert [part.kind for part in report.parts] == [kind for _, kind in known]
    assert report.kind == "mixed"


def test_runs_and_kinds_are_told_apart_without_prompts(read):
    names = (
        "trt8.0-nano-gpu-pass.log",
        "nano_r32_root.txt",
        "trt8.6-x86-pass.log",
        "show_nano_r32_5w_unlocked.txt",
        "show_nano_r32_5w_locked.txt",
        "q_nano_r32.txt",
        "q_thor_r38.txt",
    )
    report = explained(*map(read, names))
    assert [(part.kind, part.values) for part in report.parts] == [
        (one.kind, one.values) for one in map(explained, map(read, names))
    ]


def test_case_a(read):
    report = explained(
        read("trt6.0-xavier-dla-average-line.txt"),
        "$ trtexec --loadEngine=resnet50.engine --useDLACore=0 --streams=8\n",
        read("trt7.1-xavier-dla-context-failure-trtexec.txt") * 4,
        read("trt7.1-xavier-dla-average-line.txt"),
    )
    assert "only 4 of 8 execution contexts" in said(report, "contexts-lost")
    assert "went on without them" in said(report, "false-pass")
    assert "makes one context" in said(report, "one-context")
    assert "compute from 6.049 to 7.014 ms (+16%)" in said(report, "runs-differ")


def test_case_c(read):
    assert "'jetprov jit INVENTORY -- COMMAND' names it" in said(
        explained(read("jit-disabled-*")), "jit-disabled"
    )


def test_case_d(read):
    error = "RuntimeError: cudaMalloc(&ptr, n_bytes) failed with error out of memory\n"
    report = explained(read("r34.1.1.txt"), error, read("show_agx_orin_r35_unlocked.txt"))
    assert {one.rule for one in report.findings} == {
        "developer-preview",
        "known-fault",
        "cuda-out-of-memory",
        "clocks-not-locked",
    }
    assert "--target sm_87" in said(report, "cuda-out-of-memory")


def test_case_e(read):
    report = explained(*map(read, ("nsys2022.3*1.txt", "nsys2022.3*2.txt", "*gpu-fallback-layers.txt")))
    assert [part.kind for part in report.parts] == ["nsys", "nsys", "trtexec"]
    assert "(2019 events), yet nsys traced 2 NvMedia calls" in said(report, "profiler-blind")
    assert "InstanceNormalization_5" in said(report, "gpu-fallback")
    assert "GroupNorm" in said(report, "gpu-fallback")


def test_parts_of_one_board_are_judged_together(read, samples):
    board = samples / "bsp/board-seeed-j401-stale-release"
    report = explained(
        *((board / name).read_text() for name in ("nv_tegra_release.txt", "dpkg-query-l4t.txt"))
    )
    assert "says 36.4.3, but the installed packages are 36.4.7" in said(report, "release-file-stale")
    # The fault of this release is a Xavier's, and the clocks are a Nano's.
    assert explained(read("r32.7.4-t186.txt"), read("show_nano_r32_5w_locked.txt")).findings == []

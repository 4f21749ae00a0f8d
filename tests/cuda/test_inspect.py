"""`jetprov inspect`, and the parsers under it."""

import contextlib
import re
import subprocess
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inventory.lab.make_payload import make_container, make_gpu_library, make_library
from jetprov.cuda import fatbin
from jetprov.cuda.binaries import GpuCode, open_binary
from jetprov.cuda.scanning import scan
from jetprov.cuda.targets import Target, driver_of_l4t, parse_target
from jetprov.cuda.verdicts import judge
from jetprov.errors import JetprovError
from tests.cuda.payloads import gpu_library, rules
from tests.driving import jetprov

H100 = Target(90, (13, 0))


def judged(target, *containers):
    data = b"".join(containers)
    return judge([GpuCode(fatbin.walk(data, 0, len(data)))], target)


@pytest.mark.parametrize(
    ("name", "target", "verdict", "containers"),
    [
        ("libalpha.so", H100, "jit", {"jit": 1}),
        ("libbeta_lz4.so", H100, "jit", {"jit": 1}),
        ("libcuda120.so", H100, "jit", {"jit": 1}),
        ("libnewisa.so", H100, "cannot_run", {"cannot_run": 1}),
        ("libmixed.so", H100, "mixed", {"native": 1, "jit": 1, "cannot_run": 1}),
        ("libstub.so", H100, "mixed", {"native": 1, "jit": 1}),
        ("libsuffix.so", H100, "native", {"native": 1}),
        ("librdc.so", H100, "jit", {"jit": 2}),
        ("librdc.so", Target(75), "native", {"native": 1}),
        ("libstatic.a", Target(87), "mixed", {"native": 1, "jit": 1}),
        ("lto.o", Target(87), "unknown", {"unknown": 1}),
        ("libalpha.so", Target(87, (11, 4)), "cannot_run", {"cannot_run": 1}),
        ("libalpha.so", Target(72), "cannot_run", {"cannot_run": 1}),
        ("libsuffix.so", Target(120), "cannot_run", {"cannot_run": 1}),
    ],
)
def test_verdicts_on_nvcc_builds(real, name, target, verdict, containers):
    (code,) = scan([real / "elf" / name]).values()
    found = judge(code, target)
    assert (found.verdict, found.counts) == (verdict, containers)


@pytest.mark.parametrize("name", ["libcuda120.so", "libmixed.so"])
def test_a_bare_cubin_is_for_the_gpu_that_its_fatbin_names(real, tmp_path, name):
    with open_binary(real / "elf" / name) as binary:
        entries = [one for part in binary.gpu_code()[0].containers for one in part.of_kind(fatbin.CUBIN)]
        cubins = {entry.arch: binary.payload(entry) for entry in entries}
    assert len(cubins) > 1
    for arch, data in cubins.items():
        (tmp_path / "kernel.cubin").write_bytes(data)
        (code,) = scan([tmp_path / "kernel.cubin"]).values()
        assert [judge(code, Target(sm)).verdict for sm in (arch, 62)] == ["native", "cannot_run"]


def test_counts_match_cuobjdumps_listings(real, samples):
    text = (samples / "cuda" / "cuobjdump-13.5-listings.txt").read_text()
    # Of two listings for one file, the later is with -all.
    listings = dict(re.findall(r"\$ cuobjdump .* (\S+)\n([^$]*)", text))
    assert len(listings) >= 9
    for name, listing in listings.items():
        (code,) = scan([real / "elf" / name]).values()
        entries = [entry for one in code for container in one.containers for entry in container.entries]
        ours = [(str(e.arch), {1: "ptx", 2: "cubin"}[e.kind]) for e in entries if e.kind in (1, 2)]
        assert sorted(ours) == sorted(re.findall(r"\.sm_(\d+)[af]?\.(cubin|ptx)", listing)), name


@pytest.mark.parametrize(
    ("target", "code", "verdict"),
    [
        (Target(87, (12, 6)), {"cubins": [80, 86]}, "cannot_run"),
        (Target(87, (13, 2)), {"cubins": [80]}, "unknown"),
        (Target(86), {"cubins": [80]}, "native"),
        (Target(72), {"cubins": [70], "ptx": 70}, "jit"),
        (Target(87, (11, 4)), {"cubins": [87], "ptx": 87, "isa": 90}, "native"),
        (Target(87, (11, 4)), {"ptx": 80, "isa": 78}, "cannot_run"),
        (Target(87, (11, 8)), {"ptx": 80, "isa": 78}, "jit"),
        (Target(87, (12, 6)), {"ptx": 80, "isa": 86}, "cannot_run"),
    ],
)
def test_tegras_rules_and_the_ptx_limit(target, code, verdict):
    assert judged(target, make_container("k", **code)).verdict == verdict


def test_padding_and_a_vendors_kernels_for_other_gpus_raise_no_alarm():
    found = judged(
        Target(87), make_container("all", [80, 87, 90]), bytes(248), make_container("newer", [89, 90])
    )
    assert found.verdict == "native"
    assert [finding.severity for finding in found.findings("lib")] == ["info"]


def test_a_little_usable_ptx_does_not_save_a_server_library():
    server = [make_container("k", [80, 90])] * 2
    found = judged(Target(87), *server, make_container("old", ptx=52))
    assert [finding.severity for finding in found.findings("lib")] == ["error", "warning"]


def test_a_container_of_tables_alone_is_not_judged(tmp_path):
    tables = make_container("k", ptx=75, padding=20_000).replace(b".entry", b".const")
    (code,) = scan([make_gpu_library(tmp_path / "librand.so", tables + make_container("k", [87]))]).values()
    assert judge(code, Target(87)).counts == {"native": 1}


def test_targets():
    names = ["sm_87", "8.7", "Jetson AGX Orin", "orin-nano", "xavier-nx", "Nano", "TX2", "thor"]
    assert [parse_target(name).sm for name in names] == [87, 87, 87, 87, 72, 53, 62, 110]
    assert [driver_of_l4t(l4t) for l4t in ("32.3.1", "35.4.1", "36.4.3")] == [(10, 0), (11, 4), (12, 6)]
    with pytest.raises(JetprovError, match="Did you mean 'agx-orin'"):
        parse_target("agx-oren")


def test_the_command_reads_folders_wheels_and_debs(tmp_path):
    tree = tmp_path / "tree"
    slow = gpu_library(tree / "opt", "slow", cubins=[72], ptx=72)
    make_library(tree / "opt" / "libplain.so")
    with zipfile.ZipFile(tmp_path / "a.whl", "w") as wheel:
        wheel.write(gpu_library(tmp_path, "fast", cubins=[87]), "pkg/libfast.so")
    (tree / "DEBIAN").mkdir(mode=0o755)
    (tree / "DEBIAN/control").write_text("Package: ab\nVersion: 1\nArchitecture: all\n")
    subprocess.run(["dpkg-deb", "-b", tree, tmp_path / "a.deb"], check=True, capture_output=True)

    result = jetprov("inspect", "tree", "a.whl", "a.deb", "--target", "AGX Orin", "--json", cwd=tmp_path)
    files = result.expect(3).report["files"]
    assert {name: file["verdict"] for name, file in files.items()} == {
        "tree/opt/libplain.so": "no_device_code",
        "tree/opt/libslow.so": "jit",
        "a.whl!pkg/libfast.so": "native",
        "a.deb!opt/libplain.so": "no_device_code",
        "a.deb!opt/libslow.so": "jit",
    }
    assert (files["tree/opt/libslow.so"]["cubins"], files["tree/opt/libslow.so"]["ptx"]) == (
        {"72": 1},
        {"72": 1},
    )
    assert rules(result.report) == ["gpu-code-jit"] * 2
    text = jetprov("inspect", slow, "--target", "sm_87").expect(3).stdout
    for setting in (
        "arch=compute_87,code=sm_87",
        "CMAKE_CUDA_ARCHITECTURES=87",
        'TORCH_CUDA_ARCH_LIST="8.7"',
    ):
        assert setting in text
    jetprov("inspect", slow, "--target", "sm_72").expect(0)


def test_bad_files_are_named(tmp_path):
    whole = gpu_library(tmp_path, "whole", cubins=[87]).read_bytes()
    (tmp_path / "cut.so").write_bytes(whole[:-100])
    (tmp_path / "text.so").write_text("hello")
    make_gpu_library(tmp_path / "libodd.so", b"not a fatbin at all")
    expected = {
        "cut.so": "cut short",
        "text.so": "not an ELF",
        "libodd.so": "expected a fatbin",
        "no": "No such",
    }
    for name, reason in expected.items():
        with pytest.raises(JetprovError, match=f"{name}.*{reason}"):
            scan([tmp_path / name])
    assert "cut short" in jetprov("inspect", tmp_path / "cut.so", "--target", "sm_87").expect(2).stderr


@pytest.mark.needs("nvcc")
def test_a_program_with_a_link_stub_for_another_gpu_is_native(tmp_path):
    (tmp_path / "a.cu").write_text("__global__ void k(int *p) { *p = 1; }\nint main() { k<<<1, 1>>>(0); }")
    for step in (["-c", "-gencode=arch=compute_87,code=sm_87", "a.cu"], ["a.o", "-o", "a"]):
        subprocess.run(["nvcc", *step], cwd=tmp_path, check=True)
    (code,) = scan([tmp_path / "a"]).values()
    assert len(code[0].containers) == 2
    assert judge(code, Target(87)).counts == {"native": 1}


ARCHS = st.lists(st.sampled_from([53, 72, 87, 110]), max_size=3)


@given(st.lists(st.tuples(ARCHS, st.integers(0, 31)), max_size=5))
def test_the_walk_finds_what_was_packed(parts):
    data = b"".join(make_container("k", archs) + bytes(8 * padding) for archs, padding in parts)
    found = [[entry.arch for entry in one.entries] for one in fatbin.walk(data, 0, len(data))]
    assert found == [archs for archs, _ in parts]


@pytest.fixture(scope="module", params=["libmade.so", "libstub.so", "libbeta_lz4.so", "libstatic.a"])
def specimen(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("specimen")
    made = request.param == "libmade.so"
    source = (
        gpu_library(folder, "made", ptx=72)
        if made
        else request.getfixturevalue("real") / "elf" / request.param
    )
    return source.read_bytes(), folder / "damaged"


@given(data=st.data())
def test_a_damaged_binary_is_read_or_refused(specimen, data):
    whole, path = specimen
    code = whole.index(b"\x50\xed\x55\xba")
    places = (
        st.integers(0, 140) | st.integers(code, code + 200) | st.integers(len(whole) - 1800, len(whole) - 1)
    )
    damaged = bytearray(whole)
    for place, byte in data.draw(st.lists(st.tuples(places, st.integers(0, 255)), max_size=6)):
        damaged[place] = byte
    path.write_bytes(damaged[: data.draw(st.none() | places)])
    with contextlib.suppress(JetprovError), open_binary(path) as binary:
        list(judge(binary.gpu_code(), Target(87)).findings("it"))
        binary.linkage()

"""The identity, package and boot parsers, on output that was captured on real boards."""

import csv
from contextlib import suppress
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jetprov.errors import UnreadableOutput
from jetprov.jetson import apt, boot, identity, packages, pins, versions
from jetprov.jetson.boot import BootEntry, Firmware
from jetprov.jetson.bsp import Bsp, disagreements
from jetprov.jetson.packages import COMPONENTS

SEEED = "board-seeed-j401-stale-release"
NUMBERS = st.tuples(st.integers(32, 99), st.integers(0, 30), st.integers(0, 30))


@pytest.fixture
def read(samples):
    return lambda name: (samples / "bsp" / name).read_text()


def listed(rows, held=()):
    """A listing that was captured without its status column. An empty version is a package that is absent."""
    pairs = (row.split("\t") for row in rows.splitlines())
    status = {True: "hi", False: "ii"}
    lines = (f"{status[name in held] if version else 'un'}  {name} {version}" for name, version in pairs)
    return packages.parse_installed("\n".join(lines))


def test_every_release_file_gives_the_release_in_its_name(samples):
    paths = sorted((samples / "bsp/nv_tegra_release").iterdir())
    assert len(paths) == 10
    for path in paths:
        assert versions.l4t_of_release_file(path.read_text()) == path.stem[1:].partition("-")[0]


def test_every_device_tree_gives_its_module(read):
    rows = csv.DictReader(read("device-tree/model-compatible.tsv").splitlines(), delimiter="\t")
    found = [identity.identify(row["compatible"].replace("\\0", "\0")) for row in rows]
    assert [(board.module, board.sm, board.dla_cores) for board in found] == [
        *[(name, 62, 0) for name in ("TX2 NX", "TX2", "TX2i")],
        *[
            (name, 72, 2)
            for name in ("AGX Xavier 16GB", "Xavier NX", "AGX Xavier Industrial", "Xavier NX eMMC")
        ],
        ("Orin Nano 8GB", 87, 0),
        ("AGX Orin", 87, 2),
        (None, 87, None),
        *[(name, 87, 2) for name in ("AGX Orin", "AGX Orin 64GB", "AGX Orin Industrial", "Orin NX 16GB")],
        ("Orin NX 8GB", 87, 1),
        ("Orin Nano 8GB", 87, 0),
        ("Orin Nano", 87, 0),
        ("Nano", 53, 0),
        ("Thor T5000", 110, 0),
    ]


def test_the_flash_record_is_believed_only_where_the_device_tree_allows_it():
    both = "nvidia,p3509-0000+p3668-0000\0nvidia,p3509-0000+p3668-0001\0nvidia,tegra194\0"
    assert identity.identify(both, "p3668-0001").part_number == "p3668-0001"
    assert identity.identify(both, "p3767-0005").part_number == "p3668-0000"
    assert identity.identify("raspberrypi,4-model-b\0brcm,bcm2711\0") is None


def test_the_flash_records(read):
    texts = [read(f"nv_boot_control/{name}.conf") for name in ("agx-orin-64-connecttech", "bsp-placeholder")]
    texts += read("nv_boot_control/spec-lines.txt").splitlines()
    assert [(identity.flashed_part_number(text), identity.flashed_board_name(text)) for text in texts] == [
        ("p3701-0005", "cti-orin-agx-agx201-00"),
        (None, None),
        ("p3448-0000", "jetson-nano-qspi-sd"),
        (None, None),
        ("p3767-0005", "jetson-orin-nano-devkit-super"),
        ("p3767-0005", "recomputer-orin-j40mini"),
    ]


def test_the_packages_of_a_jetpack_4_board(read):
    installed = packages.parse_installed(read("dpkg/dpkg-l-r32.7.4.txt"))
    assert (len(installed), len(pins.l4t_pin("32.7.4", installed).members)) == (38, 27)
    assert [packages.version_of(component, installed) for component in COMPONENTS.values()] == [
        "8.2.1",
        "8.2.1",
        "10.2",
        None,
    ]
    assert all(pins.package_pin("tensorrt", version, installed).met for version in ("8", "8.2.1", "8.2.1.9"))
    assert installed["nvidia-container-csv-cudnn"] in pins.package_pin("cudnn", "8", installed).members
    assert pins.kernel_pin("4.9.337-tegra", "4.9.337-tegra", installed).met
    assert Bsp(installed, "4.9.337-tegra").vendor_signs == []


def test_a_vendors_board_whose_release_file_is_stale(read):
    rows = read(f"{SEEED}/dpkg-query-l4t.txt") + read(f"{SEEED}/dpkg-query-libnvinfer.txt")
    installed = listed(rows, read(f"{SEEED}/apt-mark-showhold.txt").split())
    built = boot.kernel_build_date(read(f"{SEEED}/uname-a.txt"))
    bsp = Bsp(installed, "5.15.148-tegra", built, release_file=read(f"{SEEED}/nv_tegra_release.txt"))
    assert (bsp.release, versions.l4t_of_release_file(bsp.release_file)) == ("36.4.7", "36.4.3")
    assert (built, packages.version_of(COMPONENTS["tensorrt"], installed)) == (date(2025, 9, 18), "10.3.0")
    partly_held, vendor = disagreements(bsp)
    assert "10 of 49 BSP packages are held" in partly_held.message
    assert "Seeed Image Name" in vendor.message


@pytest.mark.parametrize(
    ("index", "release", "tensorrt", "cuda", "cudnn", "others"),
    [
        ("r35.1", "35.1.0", "8.4.0", "11.4", "8.4.1", []),
        ("r35.6", "35.6.4", "8.5.2", "11.4", "8.6.0", ["36.4.3"]),
        ("r36.5", "36.5.0", "10.3.0", "12.6", "9.3.0", []),
        ("r39.2", "39.2.0", "10.16.2", "13.2", "9.20.0", []),
    ],
)
def test_the_versions_in_nvidias_repository(read, index, release, tensorrt, cuda, cudnn, others):
    installed = listed(
        "\n".join(row.partition("\t")[2] for row in read(f"apt/index-{index}.tsv").splitlines()[1:])
    )
    numbered = {packages.release_of(installed, name) for name in installed if name.startswith("nvidia-l4t-")}
    assert numbered - {None} == {release, *others}
    assert pins.strays_of(release, installed) == []
    found = [packages.version_of(COMPONENTS[name], installed) for name in ("tensorrt", "cuda", "cudnn")]
    assert found == [tensorrt, cuda, cudnn]


@pytest.mark.parametrize(("name", "release"), [("r32.7.4-t186", "32.7.4"), ("r35.3.1", "35.3.1")])
def test_the_records_of_real_packages(read, name, release):
    text = read(f"dpkg/control-{name}.txt")
    records = apt.parse_sizes(text)
    assert len(records) == text.count("Package: ")
    assert {versions.l4t_of_package(version) for _, version in records} == {release}


def test_component_version_files(read):
    assert versions.deepstream_of_version_file(read("versions/deepstream-5.0-version-file.txt")) == "5.0"
    assert versions.cuda_of_text(read("versions/nvcc-12.6.txt")) == "12.6"


def test_the_boot_entry_is_the_one_that_default_names(read):
    for name in ("r32-nano", "r35.3.1-bsp-template"):
        assert boot.parse_extlinux(read(f"extlinux/{name}.conf")) == BootEntry(
            "primary", "/boot/Image", "/boot/initrd"
        )
    entry = boot.parse_extlinux(read("extlinux/r36-jetsonio-vendor-kernel.conf"))
    assert (entry.label, entry.kernel, len(entry.overlays)) == ("JetsonIO", "/boot/arducam/Image", 3)
    assert entry.device_tree.endswith("p3767-0005-nv-super.dtb")


def test_the_firmware(read):
    assert boot.parse_slots(read("nvbootctrl/r32.txt")) == Firmware()
    assert boot.parse_slots(read("nvbootctrl/r35.5.0.txt")) == Firmware("35.5.0", 0, "A", "A")
    assert boot.parse_slots(read("nvbootctrl/version-unreadable.txt")) == Firmware(None, None, "A", "A")


@pytest.mark.parametrize(
    ("name", "suites", "rules"),
    [
        ("r36.4", ["r36.4"] * 3, []),
        ("r36.4-commented-out", [], ["apt-source-off"]),
        ("r35.3-unexpanded", ["r35.3"] * 2, ["apt-source-unfilled", "apt-source-other-release"]),
    ],
)
def test_the_apt_source_of_a_board_on_36_4(read, name, suites, rules):
    sources = apt.parse_sources(read(f"apt/source-{name}.list"))
    assert [source.suite for source in sources] == suites
    bsp = Bsp(listed("nvidia-l4t-core\t36.4.3-20250107174145"), "5.15.148-tegra", sources=sources)
    assert [finding.rule for finding in disagreements(bsp)] == rules


PARSERS = [
    *(versions.l4t_of_release_file, versions.cuda_of_text, versions.deepstream_of_version_file),
    *(packages.parse_installed, apt.parse_simulation, apt.parse_offers, apt.parse_sizes, apt.parse_sources),
    *(boot.parse_extlinux, boot.parse_slots),
]


@pytest.mark.parametrize("parse", PARSERS)
def test_output_that_is_not_understood_is_quoted(parse):
    with pytest.raises(UnreadableOutput, match="Segmentation fault"):
        parse("Segmentation fault\n")


@given(data=st.data())
def test_damaged_output_is_read_or_refused_and_never_crashes(samples, data):
    text = data.draw(st.sampled_from(sorted((samples / "bsp").glob("*/*")))).read_text()
    start = data.draw(st.integers(0, len(text)))
    damaged = text[:start] + data.draw(st.text(max_size=4)) + text[start + data.draw(st.integers(0, 200)) :]
    for parse in (*PARSERS, identity.flashed_part_number, identity.identify, boot.kernel_build_date):
        with suppress(UnreadableOutput):
            parse(damaged)


@given(NUMBERS, NUMBERS, st.sampled_from(["", "5.15.148-tegra-"]))
def test_a_release_satisfies_only_itself_and_its_first_parts(own, other, kernel):
    release, declared = (".".join(map(str, numbers)) for numbers in (own, other))
    assert versions.l4t_of_package(f"{kernel}{release}-20250107174145") == release
    assert versions.satisfies(release, declared) == (own == other)
    assert versions.satisfies(release, versions.series_of(release))
    assert not versions.satisfies(f"{release}0", release)

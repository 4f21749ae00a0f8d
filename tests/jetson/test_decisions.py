"""What may move, which packages go with it, and what counts as disagreement."""

from dataclasses import fields, replace
from datetime import date

import pytest
from pydantic import ValidationError

from jetprov.errors import InputError, JetprovError
from jetprov.jetson import apt, apt_guard, pins, version_change, version_change_packages
from jetprov.jetson.apt import Size, Transaction
from jetprov.jetson.boot import BootEntry, Firmware
from jetprov.jetson.bsp import Bsp, disagreements
from jetprov.jetson.facts import JetsonFacts
from jetprov.jetson.firmware_packages import parse_depends
from jetprov.jetson.packages import Package
from jetprov.jetson.pins import Declaration
from jetprov.modules.contract import Sources
from jetprov.modules.jetson.bsp.jetson_bsp import BspArguments, JetsonBsp
from jetprov.modules.packages._apt_arguments import AptArguments
from jetprov.remote.content import LocalFiles

STAMP = "-20250107174145"


def installed(release, *others, **releases):
    """Core, kernel, bootloader and CUDA driver, and other packages as NAME=VERSION."""
    rows = {
        f"nvidia-l4t-{name}": releases.get(name, release) + STAMP
        for name in ("core", "kernel", "bootloader", "cuda")
    }
    rows["nvidia-l4t-kernel"] = "5.15.148-tegra-" + rows["nvidia-l4t-kernel"]
    rows |= dict(other.split("=") for other in others)
    return {name: Package(name, version) for name, version in rows.items()}


def wish(board, l4t=None, **packages):
    declared = Declaration(l4t, None, packages)
    return version_change.wish_of(declared, declared.pins(board, None), Bsp(board, "5.15.148-tegra"))


def offers(*rows):
    return apt.parse_offers(
        "\n".join(f"{row.replace('=', ' | ')} | http://own r36.4/main Packages" for row in rows)
    )


@pytest.mark.parametrize(
    ("board", "release", "needs"),
    [
        (installed("36.4.3"), "36.4.10", ["jetson_bsp_upgrade"]),
        (installed("36.4.7"), "36.4.3", ["jetson_bsp_downgrade"]),
        (installed("36.4.3", kernel="36.4.7"), "36.4.3", ["jetson_bsp_downgrade"]),
        (installed("36.4.3", kernel="36.4.7"), "36.4.4", ["jetson_bsp_upgrade", "jetson_bsp_downgrade"]),
        (installed("36.4.3", bootloader="36.4.7"), "36.4.4", ["jetson_bsp_upgrade"]),
        (installed("36.4.7", bootloader="36.4.3"), "36.4.7", ["jetson_bsp_upgrade"]),
    ],
)
def test_which_way_a_move_goes(board, release, needs):
    assert wish(board, release).needs == needs


def test_firmware_that_is_ahead_and_a_declared_exception_are_no_reason_to_move():
    assert wish(installed("36.4.3", bootloader="36.4.7"), "36.4.3") is None
    assert wish(installed("36.4.7", cuda="36.4.4"), "36.4.7", **{"nvidia-l4t-cuda": "36.4.4"}) is None


@pytest.mark.parametrize(
    ("soc", "part", "origin", "release", "reason"),
    [
        ("tegra210", "p3448-0000", "32.7.4", "35.4.1", "cannot run"),
        ("tegra234", "p3701-0000", "36.4.3", "38.2.0", "cannot run"),
        ("tegra186", "p3636-0001", "32.5.2", "32.5.0", "cannot run"),
        ("tegra234", None, "35.5.0", "36.3.0", "another major release"),
        ("tegra234", None, "36.5.0", "36.4.7", "leaves the minor release"),
        ("tegra234", None, "36.4.3", "36.5", "several releases"),
        ("tegra300", None, "41.1.0", "41.2.0", None),
    ],
)
def test_moves_that_no_variable_allows(soc, part, origin, release, reason):
    unknown = JetsonFacts(**{field.name: None for field in fields(JetsonFacts)})
    refusal = version_change.impossibility(
        wish(installed(origin), release), replace(unknown, soc=soc, part_number=part)
    )
    assert reason in refusal.message if reason else refusal is None


SOUND = Bsp(
    installed("36.4.3"),
    "5.15.148-tegra",
    date(2025, 1, 7),
    board_name="jetson-orin-nano-devkit",
    entry=BootEntry("primary", "/boot/Image", "/boot/initrd"),
    boot_files={"/boot/Image": "a", "/boot/initrd": "rebuilt"},
    packaged_files={"/boot/Image": "a", "/boot/initrd": "b"},
    firmware=Firmware("36.4.7", 1, "B", "B"),
)
OWN_TREE = BootEntry("primary", "/boot/Image", device_tree="/boot/own.dtb")


def booting(tree, digest):
    return {
        "entry": replace(SOUND.entry, device_tree=tree),
        "boot_files": {**SOUND.boot_files, tree: digest},
        "packaged_files": {**SOUND.packaged_files, "/boot/kit.dtb": "stock"},
    }


@pytest.mark.parametrize(
    ("change", "rules", "blocks_a_move"),
    [
        ({}, [], False),
        ({"installed": installed("36.4.3", "nvidia-l4t-camera=36.4.0-1")}, ["mixed-bsp"], False),
        ({"has_kernel_modules": False}, ["kernel-not-installed"], False),
        ({"kernel_built": date(2024, 9, 12)}, ["kernel-older"], False),
        ({"boot_files": {"/boot/initrd": "a"}}, ["boot-file-missing"], True),
        ({"firmware": Firmware("36.4.0", 2, "A", "A")}, ["firmware-behind", "firmware-update-failed"], False),
        ({"firmware": Firmware("36.4.0", 0, "A", "A"), "capsule_staged": True}, ["firmware-staged"], False),
        ({"firmware": Firmware(None, None, "A", "B")}, ["firmware-slot-switch"], False),
        (
            {"boot_files": {"/boot/Image": "copied", "/boot/initrd": "a"}},
            ["boot-file-replaced", "vendor-bsp"],
            True,
        ),
        ({"entry": OWN_TREE, "boot_files": {"/boot/Image": "a", "/boot/own.dtb": "c"}}, ["vendor-bsp"], True),
        ({"entry": OWN_TREE}, ["boot-file-missing"], False),
        (
            {"installed": installed("36.4.3", f"nvidia-l4t-kernel=5.15.148-tegra-36.4.3{STAMP}+ark1")},
            ["vendor-bsp"],
            True,
        ),
        ({"board_name": "recomputer-orin-j40mini"}, ["vendor-bsp"], True),
        ({"board_name": "jetson-orin-acme580"}, ["vendor-bsp"], True),
        ({"board_name": "jetson-orin-nano-devkit-acme"}, ["vendor-bsp"], True),
        ({"board_name": "p3768-0000-p3767-0000-a0-nvme"}, [], False),
        ({"board_name": "jetson-agx-orin-devkit-as-nx-16gb"}, [], False),
        (booting("/boot/dtb/kernel_kit.dtb", "stock"), [], False),
        (booting("/boot/dtb/kernel_kit.dtb", "mine"), ["boot-file-replaced", "vendor-bsp"], True),
        (booting("/boot/dtb/kernel_acme.dtb", "mine"), ["vendor-bsp"], True),
        ({"image_build_flag": True}, ["image-build-flag"], True),
        ({"unreadable": ["nvbootctrl exited with 1"]}, ["unreadable-fact"], True),
    ],
)
def test_disagreements(change, rules, blocks_a_move):
    bsp = replace(SOUND, **change)
    assert [finding.rule for finding in disagreements(bsp)] == rules
    assert bool(version_change.obstacle(wish(SOUND.installed, "36.4.4"), bsp, [], False)) == blocks_a_move


def test_each_package_takes_its_own_newest_stamp_and_one_without_the_release_stays():
    board = installed("35.1.0", "nvidia-l4t-jetson-multimedia-api=35.1.0-1")
    rows = [f"{p.name}={p.version}" for p in installed("35.1.1").values()]
    on_offer = offers(
        *rows, "nvidia-l4t-core=35.1.1-20250301000000", "nvidia-l4t-core=35.1.10-20260101000000"
    )
    request = version_change_packages.request_for(wish(board, "35.1.1"), board, on_offer, [])
    assert request.install == dict(row.split("=") for row in rows) | {
        "nvidia-l4t-core": "35.1.1-20250301000000"
    }


def test_a_component_moves_as_a_set_across_the_names_of_its_generations():
    old = [
        "libnvinfer8=8.6.2.3-1",
        "python3-libnvinfer=8.6.2.3-1",
        "libcudnn8-dev=8.9.4.25-1",
        "libcudnn8=8.9.4.25-1",
    ]
    old += ["cuda-cudart-12-2=12.2.140-1", "libcufft-12-2=11.0.8.103-1"]
    new = ["libnvinfer10=10.3.0.30-1", "python3-libnvinfer=10.3.0.30-1", "libcudnn9-dev-cuda-12=9.3.0.75-1"]
    new += ["libcudnn9-cuda-12=9.3.0.75-1", "cuda-cudart-12-6=12.6.68-1", "libcufft-12-6=11.2.6.59-1"]
    on_offer = offers(*old, *new, "libnvinfer10=10.7.0.23-1", "libnvinfer-samples=10.3.0.30-1")

    def request(board, **declared):
        found = version_change_packages.request_for(wish(board, **declared), board, on_offer, [])
        return {f"{name}={version}" for name, version in found.install.items()}, found.remove

    assert request(installed("36.3.0", *old), tensorrt="10.3", cuda="12.6", cudnn="9") == (set(new), [])
    # The library that the upgrade left behind does not make this board a TensorRT 8 board.
    assert request(installed("36.3.0", *old, *new), tensorrt="8.6") == (set(old[:2]), ["libnvinfer10"])


@pytest.mark.parametrize(
    ("planned", "reason"),
    [
        (
            Transaction({}, ["arducam-nvidia-l4t-kernel"], {"arducam-nvidia-l4t-kernel": "1"}),
            "remove arducam",
        ),
        (Transaction({"held": "2"}, [], {"held": "1"}), "remove held"),
        (Transaction({}, ["nvidia-l4t-kernel"], {"nvidia-l4t-kernel": "1"}), "remove nvidia-l4t-kernel"),
        (Transaction({"nvidia-l4t-bootloader": "36.4.0-1"}, [], {}), "firmware cannot go back"),
    ],
)
def test_apt_may_not_go_beyond_the_request(planned, reason):
    with pytest.raises(JetprovError, match=reason):
        version_change_packages.check(
            version_change_packages.Request(movable=["nvidia-l4t-*"]), planned, SOUND.installed, ["held"]
        )


def test_a_move_may_drop_only_what_is_replaced_empty_or_let_go():
    gone = ["libnvinfer8", "nvidia-jetpack", "nvidia-l4t-ccp-t186ref", "nvidia-l4t-weston"]
    planned = Transaction({"libnvinfer10": "10.3"}, gone, {})
    version_change_packages.check_nothing_is_lost(
        version_change_packages.Request(), planned, ["nvidia-l4t-weston"]
    )
    with pytest.raises(JetprovError, match="remove nvidia-l4t-weston,"):
        version_change_packages.check_nothing_is_lost(version_change_packages.Request(), planned, [])


def pin_files(declared):
    found = declared.pins(SOUND.installed, SOUND.running_kernel)
    return {pins.path_of(pin.subject): pins.parse_pin_file(pin.preferences()) for pin in found}


def test_a_move_does_not_pass_a_pin_that_is_no_longer_declared():
    files = pin_files(Declaration("36.4.3", "5.15.148-tegra"))
    planned = Transaction({"nvidia-l4t-kernel": "2"}, [], {"nvidia-l4t-kernel": "1"})
    version_change_packages.check_other_pins(planned, files, ["l4t", "kernel"])
    with pytest.raises(JetprovError, match=r"jetprov-kernel\.pref pins"):
        version_change_packages.check_other_pins(planned, files, ["l4t"])


def test_apt_may_not_move_a_bsp_package_that_came_after_the_pin_unless_it_is_free():
    name = "nvidia-l4t-camera"
    planned = Transaction({name: "36.4.7-1"}, [], {name: "36.4.3-1"})
    assert name in apt_guard.refusal(planned, pin_files(Declaration("36.4.3")), "36.4.3").message
    assert not apt_guard.refusal(
        planned, pin_files(Declaration("36.4.3", None, {name: "unpinned"})), "36.4.3"
    )


def test_two_socs_packages_in_one_supply_are_refused(tmp_path):
    for soc in ("t186", "t194"):
        (tmp_path / soc).mkdir()
        (tmp_path / soc / "nvidia-l4t-bootloader_32.7.4-1_arm64.deb").write_text(soc)
    sources = Sources(LocalFiles(), [], str, lambda _: None, str, tmp_path)
    with pytest.raises(InputError, match="same name and differ"):
        JetsonBsp(BspArguments(debs=str(tmp_path)), sources)


def test_the_space_of_a_move_counts_both_downloads_the_growth_and_the_largest_package():
    planned = apt.parse_simulation(
        "1 upgraded, 1 newly installed, 0 to remove and 0 not upgraded.\n"
        "Inst a [1] (2 L4T:stable [arm64]) []\nInst b (1 L4T:stable [arm64])\nConf a (2 L4T:stable [arm64])\n"
    )
    back = version_change_packages.way_back(planned)
    assert (back.install, back.remove) == ({"a": "1"}, ["b"])
    sizes = {("a", "1"): Size(1, 1000), ("a", "2"): Size(2, 1500), ("b", "1"): Size(4, 100)}
    assert version_change_packages.space_for(planned, back, sizes) == 7 + 600 + 1500


@pytest.mark.parametrize(
    ("release", "depends", "staying"),
    [
        ("35.4.1", "nvidia-l4t-tools (>= 1), libnew", ["bootloader"]),
        ("35.4.1", "nvidia-l4t-tools (= 2), libnew", ["bootloader", "tools", "xusb-firmware"]),
        ("32.7.2", "libnew", ["bootloader", "tools", "xusb-firmware"]),
    ],
)
def test_an_undo_leaves_the_firmware_with_whatever_its_packages_say_they_need(release, depends, staying):
    names = [f"nvidia-l4t-{name}" for name in ("core", "bootloader", "tools", "xusb-firmware")]
    planned = Transaction(dict.fromkeys([*names, "libnew", "other"], "2"), [], dict.fromkeys(names, "1"))
    records = f"Package: {names[1]}\nDepends: {depends}\n\nPackage: {names[3]}\nDepends: {names[2]} (= 2)\n"
    back = version_change_packages.way_back(planned, parse_depends(records), release)
    assert [name.removeprefix("nvidia-l4t-") for name in names if name not in back.install] == staying
    assert back.remove == ["other"]


def test_a_pin_file_is_read_back_as_it_was_written():
    pin = pins.l4t_pin("36.4.3", SOUND.installed)
    file = pins.parse_pin_file(pin.preferences({"nvidia-l4t-kernel", "vim"}))
    assert (file.members, file.held_by_others) == (set(SOUND.installed), {"nvidia-l4t-kernel"})


def test_a_system_without_nvidias_packages_is_not_taken_for_pinned():
    with pytest.raises(JetprovError, match="does not come from apt"):
        pins.l4t_pin("36.4.3", {})


@pytest.mark.parametrize(
    ("model", "given", "reason"),
    [
        (BspArguments, {"l4t": "5.1.2"}, "not JetPack's number"),
        (BspArguments, {"kernel": "latest"}, "not a version"),
        (BspArguments, {"packages": {"a b": "1"}}, "not the name of a package"),
        (BspArguments, {"packages": {"vim": "1; reboot"}}, "not a version"),
        (AptArguments, {}, "give 'name'"),
        (AptArguments, {"name": "--allow-remove-essential"}, "not a package"),
        (AptArguments, {"name": "vim-"}, "not a package"),
        (AptArguments, {"name": "*", "state": "absent"}, "stands alone"),
        (AptArguments, {"name": "vim", "upgrade": True}, "only one of"),
        (AptArguments, {"deb": "a.deb"}, "file on the board"),
    ],
)
def test_bad_arguments(model, given, reason):
    with pytest.raises(ValidationError, match=reason):
        model.model_validate(given)

import pytest

from tests.lab.shapes import shape

ORIN_NANO = "orin-nano-36.4.3-1"
APT = "DEBIAN_FRONTEND=noninteractive apt-get -y"


@pytest.fixture(scope="module")
def lab(start_module_lab):
    """Boards that these tests upgrade, one test each."""
    return start_module_lab("agx-xavier-32.3.1", "agx-xavier-32.7.2", "orin-nano-36.4.3", "orin-nx-36.4.3")


def enqueue_ms(lab, host):
    trtexec = (
        "/usr/src/tensorrt/bin/trtexec --loadEngine=/opt/models/resnet50-gpu.engine --duration=0 --warmUp=0"
    )
    line = lab.sh(host, f"{trtexec} | grep 'Enqueue Time'").stdout
    return round(float(line.split("median = ")[1].split()[0]))


@pytest.mark.parametrize(
    ("host", "command", "sample"),
    [
        ("agx-xavier-32.3.1-1", "cat /etc/nv_tegra_release", "nv_tegra_release/r32.3.1-t186.txt"),
        ("agx-xavier-32.7.4-1", "cat /etc/nv_tegra_release", "nv_tegra_release/r32.7.4-t186.txt"),
        ("agx-orin-35.4.1-1", "cat /etc/nv_tegra_release", "nv_tegra_release/r35.4.1.txt"),
        ("orin-nx-39.2.0-1", "cat /etc/nv_tegra_release", "nv_tegra_release/r39.2.0.txt"),
        ("agx-xavier-32.7.4-1", "nvbootctrl dump-slots-info", "nvbootctrl/r32.txt"),
        ("agx-orin-35.4.1-1", "nvbootctrl dump-slots-info | sed s/35.4.1/35.5.0/", "nvbootctrl/r35.5.0.txt"),
    ],
)
def test_output_is_a_real_boards(fleet, samples, host, command, sample):
    assert fleet.sh(host, command).stdout == (samples / "bsp" / sample).read_text()


@pytest.mark.parametrize("host", ["agx-orin-35.4.1-1", "agx-xavier-32.7.2-1", "xavier-nx-35.4.1-1"])
def test_the_device_tree_is_a_real_boards(fleet, samples, host):
    tree = fleet.sh(host, r"cd /sys/firmware/devicetree/base; cat model; printf '\t'; cat compatible").stdout
    assert tree.replace("\0", r"\0") + "\n" in (samples / "bsp/device-tree/model-compatible.tsv").read_text()


def test_package_versions_are_a_real_boards(fleet, samples):
    rows = (samples / "bsp/dpkg/dpkg-l-r32.7.4.txt").read_text().splitlines()
    real = {tuple(row.split()[1:3]) for row in rows}
    listed = fleet.sh("nano-32.7.4-1", "dpkg -l 'nvidia-l4t-*' 'libnvinfer*' 'libcudnn*' tensorrt | grep ^ii")
    ours = {tuple(row.split()[1:3]) for row in listed.stdout.splitlines()}
    assert len(ours) > 20
    assert ours <= real


def test_dpkg_lists_the_awkward_packages_of_r36(fleet):
    listed = fleet.sh(ORIN_NANO, "dpkg-query -W 'nvidia-l4t-*'").stdout
    assert "nvidia-l4t-ccp-generic\t\n" in listed
    assert "nvidia-l4t-cudadebuggingsupport\t12.6-34622040.0\n" in listed


def test_the_deepstream_version_file_has_the_shape_of_a_real_one(fleet, samples):
    ours = fleet.sh("agx-xavier-32.4.3-1", "cat /opt/nvidia/deepstream/deepstream/version").stdout
    assert (
        shape(ours)[:3] == shape((samples / "bsp/versions/deepstream-5.0-version-file.txt").read_text())[:3]
    )


def test_installing_the_headers_drags_the_kernel_and_bootloader_but_not_core(fleet):
    plan = fleet.sh(ORIN_NANO, "apt-get -s install nvidia-l4t-kernel-headers | grep '^Inst.*36.4.7'").stdout
    moved = {line.split()[1].removeprefix("nvidia-l4t-") for line in plan.splitlines()}
    assert {"kernel-headers", "kernel", "kernel-dtbs", "bootloader", "tools"} <= moved
    assert "core" not in moved


def test_a_point_upgrade_changes_the_release_at_once_and_the_kernel_at_the_reboot(lab):
    host = "agx-xavier-32.7.2-1"
    lab.sh(host, f"{APT} update && {APT} upgrade")
    assert "REVISION: 7.4," in lab.sh(host, "cat /etc/nv_tegra_release").stdout
    assert lab.sh(host, "uname -r; ls /lib/modules").stdout.split() == ["4.9.253-tegra", "4.9.337-tegra"]
    assert enqueue_ms(lab, host) == 9
    lab.reboot(host)
    assert lab.sh(host, "uname -r").stdout == "4.9.337-tegra\n"
    assert enqueue_ms(lab, host) == 21


def test_a_minor_upgrade_changes_tensorrt_and_makes_engines_stale(lab):
    host, trtexec = "agx-xavier-32.3.1-1", "/usr/src/tensorrt/bin/trtexec --duration=0 --useDLACore=0"
    assert "0 upgraded" in lab.sh(host, "apt-get -s dist-upgrade").stdout
    lab.sh(host, f"sed -i 's/ r32 / r32.4 /' /etc/apt/sources.list.d/nvidia-*.list && {APT} update")
    lab.sh(host, f"{APT} -o Dpkg::Options::=--force-confnew dist-upgrade")
    stale = lab.sh(host, f"{trtexec} --loadEngine=/opt/models/resnet50-dla.engine", check=False)
    assert "Version tag does not match" in stale.stderr
    rebuilt = lab.sh(host, f"{trtexec} --onnx=/opt/models/resnet50.onnx --streams=8 --iterations=1")
    assert rebuilt.stderr.count("FAILED_ALLOCATION") == 4


def test_firmware_follows_the_bootloader_package_at_the_reboot(lab):
    version = "nvbootctrl dump-slots-info | head -2"
    lab.sh(ORIN_NANO, f"{APT} install nvidia-l4t-bootloader")
    assert lab.sh(ORIN_NANO, version).stdout == "Current version: 36.4.3\nCapsule update status: 0\n"
    lab.reboot(ORIN_NANO)
    assert lab.sh(ORIN_NANO, version).stdout == "Current version: 36.4.7\nCapsule update status: 1\n"


def test_a_vendor_carrier_runs_its_own_kernel_and_fails_an_upgrade(lab):
    host = "orin-nx-36.4.3-1"
    assert "Thu May 22" in lab.sh(host, "uname -v").stdout
    upgrade = lab.sh(host, f"{APT} upgrade", check=False)
    assert upgrade.returncode == 100
    assert "Procedure for bootloader update FAILED" in upgrade.stdout
    states = lab.sh(host, "dpkg-query -Wf '${db:Status-Abbrev}' nvidia-l4t-bootloader nvidia-l4t-kernel")
    assert states.stdout.split() == ["iF", "iU"]

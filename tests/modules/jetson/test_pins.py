"""Pins, judged by apt itself, and the moves that are refused. Each apply serves several boards."""

import pytest

from tests.driving import Workspace
from tests.modules.jetson.boards import (
    ALL_PACKAGES,
    EVERY_BOARD,
    files,
    only,
    rules,
    said,
    version,
    would_upgrade,
)

BSP = "jetson_bsp"
PINNED, FROZEN, UNKNOWN = "orin-nano-36.4.3-1", "orin-nano-36.4.3-2", "orin-nano-36.4.3-3"
VENDOR, XAVIER = "orin-nx-36.4.3-1", "agx-xavier-32.7.2-1"
BOOT_CONTROL = "/etc/nv_boot_control.conf"

BECOME_UNKNOWN = f"""
printf 'nvidia,p3768-0000+p3767-0099\\0nvidia,tegra234\\0' > /sys/firmware/devicetree/base/compatible
sed -i 's/-0005-/-0099-/' {BOOT_CONTROL}
sed -i 's/36\\.4\\.3-/36.4.9-/g' /var/lib/dpkg/status
"""


@pytest.fixture(scope="module")
def work(start_module_lab, tmp_path_factory):
    lab = start_module_lab("orin-nano-36.4.3:3", "orin-nx-36.4.3", "agx-xavier-32.7.2")
    return Workspace(lab, tmp_path_factory.mktemp("pins"))


@pytest.fixture(scope="module")
def pinned(work):
    work.sh(BECOME_UNKNOWN, UNKNOWN)
    work.sh("apt-mark hold nvidia-l4t-kernel", PINNED)
    work.sh("echo patched >> /boot/example/Image; cp /etc/hostname /boot/Image", VENDOR)
    work.declare(
        PINNED, jetson_l4t="36.4.3", jetson_kernel="5.15.148-tegra", jetson_packages={"tensorrt": "10.3"}
    )
    work.declare(FROZEN, jetson_l4t="36.4.4")
    work.declare(UNKNOWN, jetson_l4t="36.4.9")
    work.declare(VENDOR, jetson_l4t="36.4", jetson_packages={"nvidia-l4t-dla-compiler": "unpinned"})
    work.declare(XAVIER, jetson_l4t="32.7.2", jetson_packages={"tensorrt": "8.2.1"})
    assert "nvidia-l4t-core" in would_upgrade(work, PINNED)
    return work.apply(*EVERY_BOARD).expect(1)


@pytest.mark.parametrize("host", [PINNED, FROZEN, XAVIER])
def test_apt_moves_nothing_even_past_the_holds(work, pinned, host):
    assert would_upgrade(work, host) == would_upgrade(work, host, "--ignore-hold") == set()


def test_a_new_package_arrives_from_the_pinned_release_and_drags_nothing_along(work, pinned):
    plan = work.sh("apt-get -s install nvidia-l4t-kernel-headers nvidia-l4t-jetson-multimedia-api", PINNED)
    installs = [line for line in plan.splitlines() if line.startswith("Inst")]
    assert len(installs) == 2
    assert all("36.4.3-" in line for line in installs)


def test_an_unknown_module_and_release_are_pinned_like_any_other(pinned):
    host = pinned.hosts[UNKNOWN]
    facts = host["facts"]["jetson"]
    assert (host["status"], facts["module"], facts["jetpack"], facts["sm"]) == ("changed", None, None, 87), (
        said(host, BSP)
    )
    assert {"release-file-stale", "firmware-behind"} <= rules(host)


def test_a_vendors_kernel_is_pinned_and_reported_and_an_unpinned_package_is_free(work, pinned):
    assert rules(pinned.hosts[VENDOR]) == {"vendor-bsp", "boot-file-replaced"}
    assert "example-nvidia-l4t-kernel" in work.sh("apt-mark showhold", VENDOR)
    assert would_upgrade(work, VENDOR) == {"nvidia-l4t-dla-compiler"}
    assert rules(pinned.hosts[PINNED]) == set()


def test_another_version_fails_on_every_run_and_the_rest_have_converged(work, pinned):
    again = work.apply(*EVERY_BOARD).expect(1)
    assert again.statuses == {PINNED: "ok", FROZEN: "failed", UNKNOWN: "ok", VENDOR: "ok", XAVIER: "ok"}
    for result in (pinned, again):
        text = said(result.hosts[FROZEN], BSP)
        assert "l4t is 36.4.3, not 36.4.4; it is frozen" in text
        assert "jetson_bsp_upgrade: true" in text


def refusals(work, **declared):
    """What each board says to a move that is allowed, having made sure that it changed nothing."""
    for host, variables in declared.items():
        work.declare(host, jetson_bsp_upgrade=True, **variables)

    def state(host):
        return [line for line in files(work, host) if not line.startswith("/var/lib/jetprov")]

    before = {host: state(host) for host in declared}
    result = work.apply(*only(*declared), *EVERY_BOARD, "--allow-reboot").expect(1)
    assert {host: state(host) for host in declared} == before
    assert set(result.statuses.values()) == {"failed"}
    return {host: said(result.hosts[host], BSP) for host in declared}


def test_a_move_is_refused_before_any_change_with_the_reason(work, pinned):
    work.sh(
        "sed -i '/^Package: tensorrt$/,/^Status/s/ok installed/ok half-configured/' /var/lib/dpkg/status",
        UNKNOWN,
    )
    work.lab.fault(FROZEN, "full-disk")
    reasons = refusals(
        work,
        **{
            PINNED: {"jetson_l4t": "36.4.5"},
            FROZEN: {"jetson_l4t": "36.4.4"},
            UNKNOWN: {"jetson_l4t": "36.5.0"},
            VENDOR: {"jetson_l4t": "36.4.4"},
            XAVIER: {"jetson_l4t": "35.4.1"},
        },
    )
    work.lab.fault(FROZEN, "clear")
    assert "do not offer nvidia-l4t-bootloader of L4T 36.4.5, only 36.4.3, 36.4.4, 36.4.7" in reasons[PINNED]
    assert "too little disk space" in reasons[FROZEN]
    assert "half done: tensorrt" in reasons[UNKNOWN]
    assert "flashed as example-orin-carrier" in reasons[VENDOR]
    assert "jetson_bsp_vendor: true" in reasons[VENDOR]
    assert "another major release" in reasons[XAVIER]


def test_a_move_is_refused_when_apt_shows_that_it_would_not_end_well(work, pinned):
    work.sh("find /srv/jetson -name 'nvidia-l4t-camera_36.4.4*' -delete", PINNED)
    work.lab.fault(FROZEN, "apt-lock")
    reasons = refusals(
        work,
        **{
            PINNED: {"jetson_l4t": "36.4.4", "jetson_kernel": "5.15.148-tegra"},
            FROZEN: {"jetson_l4t": "36.4.4", "jetson_apt_lock_timeout": 1},
            XAVIER: {"jetson_l4t": "32.7.4", "jetson_kernel": "4.9.253-tegra"},
        },
    )
    assert "downloading the packages" in reasons[PINNED]
    assert "(unattended-upgr), still after 1 s" in reasons[FROZEN]
    assert "after the move kernel would be 4.9.337" in reasons[XAVIER]


def test_lifting_a_pin_keeps_other_pins_and_the_holds_of_others_and_can_be_undone(work, pinned):
    state = f"{ALL_PACKAGES}; cat /etc/apt/preferences.d/*"
    before = work.sh(state, PINNED)
    work.declare(PINNED, jetson_l4t="unpinned", jetson_kernel="unpinned")
    # apt-mark waits for the locks too.
    work.declare(FROZEN, jetson_l4t="unpinned", jetson_apt_lock_timeout=0)
    work.lab.fault(FROZEN, "clear")
    work.lab.fault(FROZEN, "apt-lock")
    # Components move as a set, with no reboot.
    work.declare(
        XAVIER, jetson_l4t="32.7.2", jetson_packages={"tensorrt": "8.2.1.9"}, jetson_bsp_upgrade=True
    )
    hosts = work.apply(*only(PINNED, FROZEN, XAVIER), *EVERY_BOARD).expect(1).hosts
    assert "(unattended-upgr)" in said(hosts[FROZEN], BSP)
    assert hosts[FROZEN]["remaining"] == []
    assert (hosts[XAVIER]["status"], version(work, XAVIER, "tensorrt")[:7]) == ("changed", "8.2.1.9")
    held = set(work.sh("apt-mark showhold", PINNED).split())
    assert {name for name in held if "l4t" in name} == {"nvidia-l4t-kernel"}
    assert "tensorrt" in held
    assert "nvidia-l4t-core" in would_upgrade(work, PINNED)

    work.run("rollback", *only(PINNED)).expect(0)
    assert work.sh(state, PINNED) == before

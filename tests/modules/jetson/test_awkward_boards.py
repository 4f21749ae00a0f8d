"""States of a board that a fresh image does not have."""

import shlex

import pytest

from jetprov.modules.jetson.bsp._version_change import Leg
from tests.driving import Workspace
from tests.modules.jetson.boards import ALL_PACKAGES, copy_debs, rules, said, version

# As many as a desktop with ROS has.
MANY_PACKAGES = r"""
printf 'Package: ros-noetic-with-a-long-name-%s\nStatus: install ok installed\nArchitecture: all
Version: 1.15.14-1focal.20220106.234930\nMaintainer: lab\nDescription: x\n\n' $(seq 2500) \
    >>/var/lib/dpkg/status
"""
CORE_WITH_A_NEW_DEPENDENCY = r"""
mkdir -p /var/lib/jetprov/bsp/debs /tmp/tree/DEBIAN
build() {
    printf 'Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: lab\nDescription: x\n%b' "$@" \
        >/tmp/tree/DEBIAN/control
    dpkg-deb -Znone -b /tmp/tree /var/lib/jetprov/bsp/debs/$1_$2_all.deb
}
build libnew 1 ''
build nvidia-l4t-core 35.4.2-1 'Depends: libnew\n'
"""
# The first YES is followed by a new boot, and nothing has been saved.
FORGETFUL_NVPMODEL = """
mv /usr/sbin/nvpmodel /opt/nvpmodel
cat >/usr/sbin/nvpmodel <<'END'
#!/bin/sh
if [ "$1" = -m ] && [ ! -e /var/tmp/lost ] && read -r answer; then
    touch /var/tmp/lost && exec systemctl reboot
fi
exec /opt/nvpmodel "$@"
END
chmod +x /usr/sbin/nvpmodel
"""


@pytest.fixture(scope="module")
def work(start_module_lab, tmp_path_factory):
    return Workspace(start_module_lab("agx-orin-35.4.1"), tmp_path_factory.mktemp("awkward"))


def test_a_mode_is_set_again_if_the_power_failed_before_it_was_saved(work):
    work.sh(FORGETFUL_NVPMODEL)
    work.declare(jetson_power_mode="MAXN")
    host = work.apply("--allow-reboot").expect(0).host
    assert (host["reboots"], host["facts"]["jetson"]["power_mode"]) == (2, "MAXN")


def test_a_move_does_not_drop_a_package_that_its_supply_lacks(work):
    copy_debs(work, None, "--exclude '*-dtbs_*'")
    before = work.sh(ALL_PACKAGES)
    work.declare(jetson_l4t="35.5.0", jetson_bsp_upgrade=True, jetson_bsp_debs="debs")
    assert "would remove nvidia-l4t-kernel-dtbs," in said(work.apply().expect(1).host, "jetson_bsp")
    assert work.sh(ALL_PACKAGES) == before


def test_a_plan_says_that_an_interrupted_move_left_dpkg_half_way(work):
    record = Leg(install={}, remove=[], hold=[], boot_label="").model_dump_json()
    traces = "/var/lib/jetprov/bsp/unfinished /var/lib/dpkg/updates/0000"
    work.sh(
        f"mkdir -p /var/lib/jetprov/bsp; touch {traces}; echo '{record}' >/var/lib/jetprov/bsp/unfinished"
    )
    work.declare(jetson_l4t="35.4.1", jetson_bsp_upgrade=True)
    host = work.plan().expect(0).host
    work.sh(f"rm {traces}")
    assert "dpkg-unfinished" in rules(host)


def test_a_move_on_a_full_board_whose_core_needs_a_new_library(work):
    work.sh(MANY_PACKAGES + CORE_WITH_A_NEW_DEPENDENCY)
    leg = Leg(install={"nvidia-l4t-core": "35.4.2-1", "libnew": "1"}, remove=[], hold=[], boot_label="")
    work.sh(shlex.join(leg.step(0, "move").argv))
    assert (version(work, None), work.sh("dpkg -s nvidia-l4t-core | grep ^Status")) == (
        "35.4.2-1",
        "Status: install ok installed",
    )

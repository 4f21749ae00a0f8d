"""The `services` check and paused workloads, against a real systemd and dpkg."""

import pytest

from tests.driving import command_gate
from tests.engine.guard.boards import everywhere, stops_at_one_board
from tests.engine.guard.fleets import RESTART, SETTING, checks, write

BOARDS = ["xavier-nx-35.4.1:2"]
# It reads its settings when it starts, and aborts two seconds later if they are bad.
APP = f"""
echo good > {SETTING}
echo 'grep -q bad {SETTING} && sleep 2 && kill -ABRT $$; exec sleep infinity' > /opt/app/run
printf '%s\\n' '[Service]' 'ExecStart=/bin/sh /opt/app/run' Restart=always \
    '[Install]' WantedBy=multi-user.target > /etc/systemd/system/app.service
systemctl daemon-reload; systemctl reset-failed; systemctl enable app; systemctl restart app
"""
PACKAGES = f"""
mkdir -p /srv/own/tree/DEBIAN /srv/own/tree/opt/app && cd /srv/own
printf '#!/bin/sh\\nsystemctl restart app\\n' > tree/DEBIAN/postinst; chmod 755 tree/DEBIAN/postinst
build() {{
    echo $2 > tree{SETTING}
    printf '%s\\n' 'Package: app' "Version: $1" 'Architecture: all' 'Maintainer: lab' 'Description: x' |
        tee tree/DEBIAN/control
    dpkg-deb -Znone -b tree $1.deb >/dev/null
    printf 'Filename: ./%s\\nSize: %s\\nSHA256: %s\\n\\n' $1.deb $(stat -c %s $1.deb) \
        $(sha256sum <$1.deb | cut -c-64)
}}
{{ build 1 good; build 2 bad; }} > Packages
echo 'deb [trusted=yes] copy:/srv/own ./' > /etc/apt/sources.list.d/own.list
dpkg -i 1.deb
"""


@pytest.fixture
def work(lab_work):
    everywhere(lab_work, APP)
    yield lab_work
    everywhere(lab_work, "systemctl stop app")


def stops_at_the_canary(work, play):
    host = stops_at_one_board(work, "rolled_back", play)
    assert everywhere(work, f"cat {SETTING}; systemctl is-active app") == {"good\nactive"}
    return host


def test_a_crash_loop_stops_at_the_canary(work):
    host = stops_at_the_canary(work, work.playbook(write(more=", notify: restart"), RESTART))
    assert checks(host)["services"] == "failed"
    assert "app.service" in host["message"]


@pytest.mark.long
def test_audit_and_drift_name_a_crash_loop(work):
    play, limit = work.playbook("- systemd: {name: app, state: started}"), ("-l", work.lab.hosts[0])
    work.sh(f"echo bad > {SETTING}; systemctl restart app")
    work.wait_for("test $(systemctl show --value -p NRestarts app) -ge 3")
    for command in ("audit", "drift"):
        host = work.run(command, play, *limit).expect(3).host
        assert "app.service" in str([host["findings"], host.get("differences")])


@pytest.mark.long
def test_a_package_upgrade_that_breaks_a_unit_is_undone(work):
    everywhere(work, PACKAGES)
    host = stops_at_the_canary(work, work.playbook("- apt: {name: app, state: latest, update_cache: true}"))
    assert "app.service" in host["message"]
    assert everywhere(work, "dpkg-query -Wf '${Version}' app") == {"1"}


@pytest.mark.long
def test_a_paused_workload_must_run_again_with_the_new_settings(work):
    work.declare(jetson_gates=[command_gate("true", pause_services=["app"])])
    assert checks(stops_at_the_canary(work, work.playbook(write())))["services"] == "failed"


@pytest.mark.long
def test_a_restart_that_fails_takes_its_file_along(work):
    check = (
        f"sed -i '/^ExecStart=/i ExecStartPre=/bin/grep -q good {SETTING}' /etc/systemd/system/app.service"
    )
    everywhere(work, f"{check}; systemctl daemon-reload")
    work.declare(jetson_gates=[command_gate("true", pause_services=["app"])])
    stops_at_the_canary(work, work.playbook(write(more=", notify: restart"), RESTART))

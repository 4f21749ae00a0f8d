"""A link that is lost as the reboot is asked for looks like the reboot, and is not."""

BOARDS = ["agx-orin-35.4.1"]
# The first request for a reboot has no effect but to end the connection that brought it.
LOSES_THE_FIRST_REQUEST = """#!/bin/sh
if [ "$1" = reboot ] && mkdir /run/asked; then
    ss -Htnp state established 'sport = :22' | grep -o 'pid=[0-9]*' | cut -d= -f2 | xargs kill -9
    exit
fi
exec /usr/bin/systemctl "$@"
"""


def test_a_reboot_whose_request_was_lost_is_asked_for_again(work):
    work.sh(f"install /dev/stdin /usr/local/bin/systemctl <<'END'\n{LOSES_THE_FIRST_REQUEST}END")
    boot = work.lab.board(work.lab.hosts[0]).boot_id()
    work.declare(jetson_reboot_timeout=60)
    result = work.apply(work.playbook("- reboot:"), "--allow-reboot").expect(0)
    assert result.host["reboots"] == 1
    assert work.lab.board(work.lab.hosts[0]).boot_id() != boot

"""What the tests of this folder ask of a report and of a lab board."""

import base64
import subprocess

ALL_AT_ONCE = ("--no-canary",)
EVERY_BOARD = (*ALL_AT_ONCE, "--max-failures", "100%")
ALL_PACKAGES = "dpkg-query -W -f='${db:Status-Abbrev} ${Package} ${Version}\\n' | grep -v '^.[nc]'"
# Times too, so that a file which is written again with the same content shows.
ALL_FILES = "find /boot /etc /opt /usr/local /var -xdev ! -type d -printf '%p %s %T@ %l\\n' | sort"
_LOGIN_RECORDS = ("/var/log/wtmp", "/var/log/lastlog", "/var/log/btmp")


def task_of(host, module):
    (task,) = [task for task in host["tasks"] if task["module"] == module]
    return task


def said(host, module):
    """The task's message and remedy."""
    task = task_of(host, module)
    return f"{task['message']} {task.get('remedy') or ''}"


def rules(host):
    return {finding["rule"] for finding in host["findings"]}


def files(work, host):
    return [line for line in work.sh(ALL_FILES, host).splitlines() if not line.startswith(_LOGIN_RECORDS)]


def version(work, host, package="nvidia-l4t-core"):
    return work.sh(f"dpkg-query -W -f='${{Version}}' {package}", host)


def boot_id(work, host):
    return work.sh("cat /proc/sys/kernel/random/boot_id", host)


def would_upgrade(work, host, flags=""):
    simulation = work.sh(f"apt-get -s {flags} dist-upgrade", host)
    return {line.split()[1] for line in simulation.splitlines() if line.startswith("Inst ")}


def copy_debs(work, host, flags=""):
    """Fills the project's `debs` folder from a board's repository."""
    archive = work.sh(f"cd /srv/jetson && tar c {flags} */pool | base64", host)
    (work.folder / "debs").mkdir()
    subprocess.run(["tar", "x", "-C", work.folder / "debs"], input=base64.b64decode(archive), check=True)


def only(*hosts):
    return ("--limit", ",".join(hosts))

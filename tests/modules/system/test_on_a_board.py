"""The package and system modules on a board with Python 3.6: plan, apply, undo, and their guards."""

import json
import shlex
from pathlib import Path

import pytest

from tests.ansible import describe
from tests.ansible.twins import HELPERS
from tests.driving import Workspace

KEYS = Path(__file__).with_name("keys")
ONE = "55A5AAA8F30765F4832CC533F75B3EB826D1F64C"

# The board shares the host's kernel: a plain file stands in for the setting, and a script for modprobe.
SETUP = f"""
useradd -m -G video -p '$6$old$hush' leaver; echo kept >/home/leaver/notes; useradd -m mover; groupadd old
useradd -M -d /opt/shared squatter
mkdir -p /srv/web/pks /etc/modprobe.d /mnt/bound /opt/shared; touch /opt/one /opt/two
ln -s one /opt/python-like; install -d -m700 -o mover /mnt/idle /mnt/tight
echo 'tmpfs /mnt/tight tmpfs size=1m 0 0' >>/etc/fstab; mount /mnt/tight
mkdir /mnt/view; echo '/opt/shared /mnt/view none bind,ro 0 0' >>/etc/fstab; mount /mnt/view
deb /srv/web/own tool 1.0; index /srv/web/own; serve /srv/web 8000
echo '{(KEYS / "one.asc").read_text()}' >/srv/web/pks/lookup
echo '{(KEYS / "three.asc").read_text()}' >/etc/apt/trusted.gpg.d/three.asc
echo '{(KEYS / "three-renewed.asc").read_text()}' >/srv/web/three.asc
update-alternatives --install /usr/local/bin/tool tool /opt/one 10
echo '/opt/shared /mnt/bound none bind 0 0' >>/etc/fstab; mount /mnt/bound
echo 60 >/run/swappiness; mount --bind /run/swappiness /proc/sys/vm/swappiness
cat >/usr/local/sbin/modprobe <<'END'
#!/bin/sh
[ "$1" != -r ] || exec rm -r /sys/module/$2
mkdir -p /sys/module/$1; echo live >/sys/module/$1/initstate
END
chmod +x /usr/local/sbin/modprobe
"""
CHANGES = f"""
- group: {{name: cameras}}
- group: {{name: old, state: absent}}
- user: {{name: camera, groups: [cameras], password: $6$new$hush,
          generate_ssh_key: true, ssh_key_type: ed25519}}
- user: {{name: mover, home: /home/moved, move_home: true, groups: video, password: $6$new$hush}}
- user: {{name: leaver, state: absent, remove: true}}
- user: {{name: squatter, state: absent, remove: true, force: true}}
- authorized_key: {{user: camera, key: ssh-ed25519 AAAA camera}}
- apt_key: {{keyserver: "hkp://127.0.0.1:8000", id: {ONE}}}
- apt_key: {{url: "http://me:hush@127.0.0.1:8000/three.asc"}}
- apt_repository: {{repo: "deb [trusted=yes] http://me:hush@127.0.0.1:8000/own ./"}}
- dpkg_selections: {{name: sudo, selection: hold}}
- timezone: {{name: Europe/Berlin}}
- hostname: {{name: localhost}}
- alternatives: {{name: tool, path: /opt/two, priority: 5}}
- alternatives: {{name: python-like, link: /opt/python-like, path: /opt/two}}
- mount: {{path: /mnt/idle, state: absent}}
- mount: {{path: /mnt/tight, src: tmpfs, fstype: tmpfs, opts: "size=2m,noexec", state: mounted}}
- mount: {{path: /mnt/view, src: /opt/shared, fstype: none, opts: "bind,rw", state: mounted}}
- mount: {{path: /mnt/new, src: tmpfs, fstype: tmpfs, state: mounted}}
- mount: {{path: /mnt/bound, state: absent}}
- mount: {{path: /mnt/ssd, src: /dev/nvme0n1p1, fstype: ext4, opts: "nofail,password=hush", state: present}}
- sysctl: {{name: vm.swappiness, value: 10}}
- modprobe: {{name: can, params: debug=1, persistent: present}}
- cron: {{name: tidy, job: /opt/one, user: mover, special_time: daily}}
"""
LIVE = """
uname -n; head -1 /proc/sys/vm/swappiness; ls /sys/module; grep /mnt/ /proc/self/mounts | sort
apt-mark showhold
update-alternatives --query tool; pip3 list --format=freeze; locale -a; true
"""


@pytest.fixture(scope="module")
def work(start_module_lab, tmp_path_factory):
    work = Workspace(start_module_lab("nano-32.7.4"), tmp_path_factory.mktemp("system"))
    work.sh(HELPERS + SETUP)
    return work


def state(work):
    program = shlex.quote(Path(describe.__file__).read_text())
    files = json.loads(work.sh(f"python3.11 -ISc {program} /etc /home /mnt /opt /var/spool"))
    # What comes back goes to the end of these files, and its range of subordinate ids is another.
    for name in ("passwd", "shadow", "group", "gshadow"):
        files[f"/etc/{name}"] = sorted(files[f"/etc/{name}"].splitlines())
    files = {path: text for path, text in files.items() if not path.startswith("/etc/sub")}
    return files | {"live": work.sh(LIVE)}


def statuses(result):
    return [task["status"] for task in result.host["tasks"]]


def test_a_plan_changes_nothing_an_apply_converges_and_a_rollback_restores_all(work):
    play, before, count = work.playbook(CHANGES), state(work), CHANGES.count("\n- ")
    plan = work.plan(play, "--diff").expect(0)
    assert statuses(plan) == ["changed"] * count
    assert state(work) == before

    applied = work.apply(play, "--diff").expect(0)
    assert statuses(applied) == ["changed"] * count
    assert "mount-blocks-boot" in applied.stdout
    assert "hush" not in plan.stdout + applied.stdout
    assert work.sh("ls -d /home/leaver /opt/shared", check=False) == "/opt/shared"
    assert work.sh("getent shadow camera | cut -d: -f2; cat /sys/module/can/initstate") == "$6$new$hush\nlive"
    assert statuses(work.apply(play).expect(0)) == ["ok"] * count

    work.run("rollback").expect(0)
    assert state(work) == before


def test_what_would_cost_a_site_visit_or_a_pin_is_refused(work):
    work.sh("mkdir -p /home/mover/.ssh; ln -s /etc/shadow /home/mover/.ssh/authorized_keys")
    refused = {
        "user: {name: nvidia, groups: video}": "out of the group sudo",
        "user: {name: nvidia, shell: /usr/sbin/nologin}": "lock out 'nvidia'",
        "user: {name: nvidia, shell: /bin/zsh}": "/bin/zsh does not exist",
        "user: {name: nvidia, expires: 86400}": "lock out 'nvidia'",
        "user: {name: nvidia, password: plain}": "lock out 'nvidia'",
        "group: {name: sudo, state: absent}": "out of the group sudo",
        "authorized_key: {user: mover, key: ssh-rsa AAAA, path: /etc/ssh/keys}": "make /etc/ssh the user's",
        "user: {name: nvidia, state: absent}": "lock out 'nvidia'",
        "authorized_key: {user: mover, key: ssh-rsa AAAA}": "is a link",
        "authorized_key: {user: nvidia, key: '', exclusive: true}": "holds no key",
        "dpkg_selections: {name: nvidia-l4t-core, selection: install}": "pinned package nvidia-l4t-core",
        "package: {name: nvidia-l4t-cuda, state: absent}": "pinned packages: ",
        "apt_repository: {repo: 'deb copy:/srv/jetson/common r35.4 main'}": "r35.4 to a board that is pinned",
        "apt_key: {url: 'http://127.0.0.1:8000/three.asc', id: DEADBEEF}": "not the key DEADBEEF",
        "wait_for: {port: 8001, timeout: 0}": "127.0.0.1:8001 is not there",
    }
    tasks = "".join(f"- {{{task}, ignore_errors: true}}\n" for task in refused)
    _, *tasks = work.apply(work.playbook("- jetson_bsp: {l4t: 32.7.4}\n" + tasks)).host["tasks"]
    for task, expected in zip(tasks, refused.values(), strict=True):
        assert task["status"] == "failed"
        assert expected in task["message"]


def test_taking_a_key_from_the_login_is_warned_of(work):
    for exclusive in (False, True):
        task = f"- authorized_key: {{user: nvidia, key: ssh-rsa AAAA, exclusive: {exclusive}}}"
        assert ("may-lock-out" in work.plan(work.playbook(task)).expect(0).stdout) == exclusive


def test_wait_for_connection_waits_and_logs_in_again(work):
    play = work.playbook("""
        - {shell: echo $PPID, register: first, changed_when: false}
        - {wait_for_connection: {delay: 0.1}, register: waited}
        - {shell: echo $PPID, register: second, changed_when: false}
        - assert: {that: [first.stdout != second.stdout, waited.elapsed >= 1, first.end < second.start]}
        """)
    work.apply(play).expect(0)


@pytest.mark.long
def test_pip_and_locales_are_undone_and_what_came_later_stays(work):
    work.sh(f"""{HELPERS}
        python3 -m ensurepip; ln -sf /opt/python/bin/pip3 /usr/bin/pip3; ln -s /usr/bin/pip3 ~/pip
        for name in base gone later; do wheel /run/wheels $name 1.0; done
        wheel /run/wheels tool 1.0; wheel /run/wheels tool 2.0 base
        printf '[global]\\nno-index = true\\nfind-links = /run/wheels\\n' >/etc/pip.conf
        pip3 install tool==1.0 gone
        python3 -m venv --system-site-packages --without-pip /opt/over
        /opt/over/bin/python -m pip install later
        wheel /run/once distro 1.0; pip3 install /run/once/*; wheel /run/wheels distro 2.0""")
    before = state(work)
    play = work.playbook("""
        - pip: {name: tool, state: latest}
        - pip: {name: gone, state: absent, executable: ~/pip}
        - pip: {name: tool, virtualenv: ~/venv, virtualenv_command: python3 -m venv}
          become: false
        - pip: {name: distro>1, virtualenv: /opt/over}
        - locale_gen: {name: de_DE.UTF-8}
        """)
    assert statuses(work.plan(play).expect(0)) == ["not_checkable", *["changed"] * 4]
    assert statuses(work.apply(play).expect(0)) == ["changed"] * 5
    assert "base==1.0\n" in work.sh("pip3 install later; pip3 list --format=freeze")
    work.run("rollback").expect(0)
    assert "Successfully uninstalled later" in work.sh("pip3 uninstall --yes later")
    assert state(work) == before

"""Secrets go every way that there is. Then all that was printed, written or run is searched for them."""

import base64
import sqlite3
import textwrap
import zlib
from contextlib import closing

import yaml

from jetprov.parsing.vault import encrypt
from tests.driving import jetprov

BOARDS = ["nano-32.7.4"]
VAULT_PASSWORD = "opens-the-vault"
INLINE, IN_FILE, EXTRA, KEY, QUIET, OLD, WORD = SECRETS = [
    f"{name}-7f3a9c" for name in ("inline", "in-file", "extra", "key-line", "quiet", "old", "word")
]
PROCESSES = "cat /proc/[0-9]*/cmdline | tr '\\0' ' '"
PUBLIC = "/var/lib/jetprov /var/log /var/tmp /tmp /etc/passwd"
TASKS = f"""
- command: "true {{{{ extra }}}}"
  changed_when: false
- name: Settings for {{{{ inline }}}}
  template: {{src: app.conf.j2, dest: /opt/app/app.conf}}
- copy: {{src: device.key, dest: /opt/app/device.key, mode: "0600"}}
- copy: {{content: "{{{{ item }}}}", dest: "/opt/app/{{{{ item }}}}"}}
  loop: ["{{{{ inline }}}}", "{{{{ in_file }}}}"]
- lineinfile: {{path: /opt/app/env, line: "TOKEN={{{{ extra }}}}", create: true}}
- shell: |
    printf %s {{{{ in_file }}}} >/opt/app/said; {PROCESSES} >/opt/app/processes; cat /opt/app/device.key
  undo: rm /opt/app/said /opt/app/processes # {{{{ extra }}}}
  register: said
- shell: ": {{{{ extra }}}}; sleep 0.1; cat /proc/$$/cmdline /proc/$PPID/cmdline >/tmp/job"
  async: 30
  poll: 0
- debug: {{msg: item}}
  loop: ["{"x" * 50} {{{{ in_file }}}}"]
- debug:
    msg: ["{{{{ said }}}}", "{{{{ inline | b64encode }}}}", "{{{{ ansible_become_password }}}}"]
- {{command: "true {{{{ phrase }}}}", register: split, changed_when: false}}
- debug: {{var: split.cmd}}
- command: cat /opt/quiet
  register: quiet
  changed_when: false
  no_log: true
- mount: {{path: /mnt/a, src: "/dev/{{{{ quiet.stdout }}}}", fstype: ext4, state: present}}
  no_log: true
- mount: {{path: /mnt/a, state: absent_from_fstab}}
  no_log: true
- shell: cat /opt/quiet; false
  no_log: true
  ignore_errors: true
- shell: echo {{{{ extra }}}} | tr a-z A-Z >/dev/null; cat /opt/app/app.conf; false
  ignore_errors: true
  changed_when: false
- debug: {{msg: "{{{{ dict(a=1)[inline] }}}}"}}
  when: said.rc == 0
  ignore_errors: true
- debug:
    msg: "{{{{ lookup('pipe', ': ' ~ inline ~ '; cat /proc/$$/cmdline /proc/$PPID/cmdline >controller') }}}}"
"""


def sealed(text):
    return encrypt(text.encode(), VAULT_PASSWORD.encode()).decode()


def test_no_secret_is_printed_stored_or_listed(work):
    inputs = {
        "password": VAULT_PASSWORD,
        "group_vars/all/vault.yml": sealed(f"in_file: {IN_FILE}"),
        "group_vars/all/plain.yml": "inline: !vault |\n" + textwrap.indent(sealed(INLINE), "  "),
        "group_vars/all/gates.yml": "jetson_gates: [{name: app, type: command, cmd: 'echo {{ inline }}'}]",
        "extra.yml": sealed(f"extra: {EXTRA}\nphrase: {WORD} and more"),
        "files/device.key": sealed(f"BEGIN\n{KEY}\nEND\n"),
        "templates/app.conf.j2": sealed("password={{ inline }}\nbasic={{ inline | b64encode }}\n"),
    }
    for name, text in inputs.items():
        work.write(name, text)
    play = work.playbook(TASKS)
    login_password = yaml.safe_load(work.inventory.read_text())["all"]["vars"]["ansible_become_password"]
    broken = work.write("broken.yml", f"- hosts: all\n  tasks: [{{debug: {{mgs: {login_password}}}}}]")
    work.sh(f"echo password={OLD} >/opt/app/app.conf; echo {QUIET} >/opt/quiet")
    vault = ("--vault-password-file", work.folder / "password", "-e", f"@{work.folder}/extra.yml")
    reports = [word for kind in ("html", "json", "md", "xml", "prom") for word in ("--report", f"r.{kind}")]

    def run(command, *flags, code=0, playbook=play):
        result = jetprov(command, work.inventory, playbook, *vault, *flags, cwd=work.folder).expect(code)
        return result.stdout + result.stderr

    printed = run("apply", "--diff", "-v", *reports)
    delivered = work.sh("cd /opt/app; cat app.conf device.key env said; echo password=x >app.conf")
    on_board = work.sh(f"cat /opt/app/processes; runuser -u nobody -- grep -rsa -D skip . {PUBLIC}; true")
    printed += run("drift", "--diff", "--json", code=3) + run("plan", playbook=broken, code=2)
    printed += jetprov("rollback", work.inventory, *vault, "--force", "--json").stdout

    derived = base64.b64encode(INLINE.encode()).decode()
    assert [secret for secret in (INLINE, IN_FILE, EXTRA, KEY, derived) if secret not in delivered] == []
    assert "JETPROV_SCRIPT" in on_board
    assert "/tmp/job:" in on_board
    assert "/etc/passwd:root" in on_board
    assert "a command has a secret among its arguments" in printed
    assert "mount-blocks-boot, hidden by no_log" in printed
    assert "Settings for ********" in printed
    assert "mgs: ********" in printed
    written = {
        str(path): path.read_bytes().decode(errors="replace")
        for path in work.folder.rglob("*")
        if path.is_file() and path not in (work.inventory, broken, work.folder / "password")
    }
    with closing(sqlite3.connect(work.folder / ".jetprov/history.sqlite")) as history:
        packed = [data for (data,) in history.execute("SELECT data FROM blobs")]
    written["history"] = b"".join(map(zlib.decompress, packed)).decode()
    assert "Settings for ********" in written["history"]
    secrets = [*SECRETS, IN_FILE[:9], derived, login_password, VAULT_PASSWORD]
    everything = {"printed": printed, "on the board": on_board, **written}
    assert [(where, one) for where, text in everything.items() for one in secrets if one in text] == []

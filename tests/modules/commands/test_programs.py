"""`command`, `shell` and `systemd`, and the keywords that work on their results."""

import pytest

BOARDS = ["agx-xavier-32.4.3"]
UNIT = """
cat > /etc/systemd/system/{1}.service <<END
[Service]
ExecStart={0}
[Install]
WantedBy=multi-user.target
END
"""


def messages(result):
    return [task["message"] for task in result.host["tasks"] if task["module"] == "debug"]


def test_a_command_has_no_shell_and_its_output_is_never_a_template(work):
    work.sh("printf '{{ 1 + 1 }}\\377' > /opt/app/text")
    playbook = work.playbook("""
        - {command: echo a | cat $HOME $WORD > z, environment: {WORD: "x; y"}, register: plain}
        - {shell: {cmd: pwd; cat; cat text, chdir: /opt/app, stdin: typed}, register: script}
        - {command: id -un, become_user: nvidia, register: who}
        - debug: {msg: "{{ item.stdout }}"}
          loop: ["{{ plain }}", "{{ script }}", "{{ who }}"]
          loop_control: {label: said}
    """)
    (said,) = messages(work.apply(playbook).expect(0))
    assert said == "said: a | cat /root x; y > z\nsaid: /opt/app\ntyped\n{{ 1 + 1 }}\ufffd\nsaid: nvidia"


def test_the_login_keeps_its_own_environment_beside_tasks_that_use_sudo(work):
    playbook = work.playbook("""
        - command: "true"
        - {shell: 'echo "$SUDO_USER/${SSH_CONNECTION:+ssh}"', become: false, register: own}
        - debug: var=own.stdout_lines[0]
        - debug: {msg: "{{ ansible_env.HOME }}"}
    """)
    assert messages(work.apply(playbook).expect(0)) == ["own.stdout_lines[0]: /ssh", "/root"]


@pytest.mark.memory
def test_conditions_decide_what_ran_changed_and_failed(work):
    playbook = work.playbook("""
        - {name: question, shell: exit 3, register: asked, changed_when: false, failed_when: asked.rc != 3}
        - {name: guarded, command: touch /opt/app/made creates=/opt/app/ma*}
        - {name: skipped, command: /bin/false, when: asked.rc == 0}
        - {name: looped, command: "true", loop: [1, 2], when: item > 1, register: many, changed_when: false}
        - {name: show, debug: {msg: "{{ many.results | map(attribute='skipped', default=false) | list }}"}}
        - {name: tagged, command: /bin/false, tags: [slow]}
    """)
    first = work.apply(playbook, "--skip-tags", "slow").expect(0)
    assert first.tasks == {
        "question": "ok",
        "guarded": "changed",
        "skipped": "skipped",
        "looped": "ok",
        "show": "ok",
    }
    assert messages(first) == ["[True, False]"]
    assert work.apply(playbook, "--skip-tags", "slow").expect(0).host["status"] == "ok"


@pytest.mark.memory
def test_a_plan_runs_no_command_and_does_not_guess_its_result(work):
    playbook = work.playbook("""
        - {name: command, command: touch /opt/app/ran, register: ran}
        - {name: dependent, copy: {dest: /opt/app/x, content: x}, when: ran.rc == 0}
        - {name: allowed, command: id -u, check_mode: false, changed_when: false, register: uid}
        - {name: informed, copy: {dest: /opt/app/y, content: x}, when: uid.stdout == "0"}
    """)
    planned = work.plan(playbook).expect(0)
    assert list(planned.tasks.values()) == ["not_checkable", "not_checkable", "ok", "changed"]
    assert not planned.host["tasks"][0]["undoable"]
    assert work.sh("ls /opt/app") == ""


def test_a_deadline_ends_the_whole_process_group_even_if_it_ignores_sigterm(work):
    result = work.apply(work.playbook("- {shell: trap '' TERM; sleep 9876 & sleep 9876, timeout: 1}")).expect(
        1
    )
    assert "ran out of time" in result.host["message"]
    assert work.sh("pgrep -fx 'sleep 9876'", check=False) == ""


def test_neither_a_daemon_nor_a_flood_nor_a_wait_for_input_hangs_a_task(work):
    playbook = work.playbook("""
        - shell: sleep 600 &
        - command: cat
        - {shell: head -c 50000000 /dev/zero | tr '\\0' x; echo; echo last >&2, register: flood}
        - debug: {msg: "{{ flood.rc }} {{ flood.stderr }}"}
    """)
    assert messages(work.apply(playbook).expect(0)) == ["0 last"]


def test_a_unit_is_installed_enabled_and_started_and_all_that_is_undone(work):
    playbook = work.playbook("""
        - copy:
            dest: /etc/systemd/system/camera.service
            content: "[Service]\\nExecStart=/bin/sleep infinity\\n[Install]\\nWantedBy=multi-user.target\\n"
        - systemd: {name: camera, state: started, enabled: true, daemon_reload: true}
    """)
    assert set(work.plan(playbook).expect(0).tasks.values()) == {"changed"}
    work.apply(playbook).expect(0)
    assert work.sh("systemctl is-active camera; systemctl is-enabled camera").split() == ["active", "enabled"]
    assert work.apply(playbook).expect(0).host["status"] == "ok"
    work.run("rollback").expect(0)
    assert work.sh("systemctl show -p LoadState -p ActiveState --value camera").split() == [
        "not-found",
        "inactive",
    ]


def test_a_restart_is_repeated_after_the_file_before_it_is_undone(work):
    work.sh("printf old > /opt/app/setting")
    work.sh(UNIT.format('/bin/sh -c "cp /opt/app/setting /opt/app/live; exec sleep infinity"', "reader"))
    work.sh("systemctl start reader")
    playbook = work.playbook("""
        - copy: {dest: /opt/app/setting, content: new}
        - systemd: {name: reader, state: restarted}
    """)
    work.apply(playbook).expect(0)
    work.wait_for("grep -q new /opt/app/live")
    work.run("rollback").expect(0)
    work.wait_for("grep -q old /opt/app/live")


def test_systemd_reads_the_old_unit_file_again_after_an_undo(work):
    work.sh(UNIT.format("/bin/sleep 1111", "timed") + "systemctl start timed")
    playbook = work.playbook("""
        - copy: {dest: /etc/systemd/system/timed.service, content: "[Service]\\nExecStart=/bin/sleep 2222"}
        - systemd: daemon_reload=true
        - systemd: name=timed state=restarted
    """)
    work.apply(playbook).expect(0)
    work.run("rollback").expect(0)
    work.wait_for("pgrep -fx '/bin/sleep 1111'")


@pytest.mark.memory
def test_a_unit_that_cannot_start_fails_and_is_disabled_again(work):
    work.sh(UNIT.format("/bin/false\nType=oneshot", "broken"))
    work.apply(work.playbook("- systemd: {name: broken, state: started, enabled: true}")).expect(1)
    assert work.sh("systemctl is-enabled broken", check=False) == "disabled"
    assert (
        "no unit ghost.service"
        in work.apply(work.playbook("- service: name=ghost state=started")).host["message"]
    )


@pytest.mark.memory
def test_a_registered_result_is_never_a_declaration(work):
    playbook = work.playbook("""
        - {command: "true", changed_when: false, register: jetson_clocks}
        - import_role: {name: jetson_power}
    """)
    assert list(work.apply(playbook).expect(0).tasks.values())[:2] == ["ok", "skipped"]

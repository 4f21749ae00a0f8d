"""Values in which a difference from Ansible would go unnoticed. The expected ones are ansible-core 2.19's."""

BOARDS = ["agx-xavier-32.4.3"]


def test_facts_are_those_of_the_user_who_gathered_them(work):
    playbook = work.write(
        "play.yml",
        """
        - hosts: all
          become: true
          tasks:
            - assert:
                that:
                  - ansible_env.HOME == ansible_user_dir == ansible_facts.user_dir == '/root'
                  - ansible_env.SUDO_USER == 'nvidia'
              become: false
        - hosts: all
          gather_facts: false
          tasks:
            - assert: {that: ansible_user_id == 'root'}
            - setup:
            - assert: {that: ansible_env.HOME == '/home/nvidia'}
        - hosts: all
          become: true
          become_user: daemon
          tasks:
            - assert: {that: ansible_user_uid == 1 and ansible_env.USER == 'daemon'}
        - hosts: all
          tasks:
            - {assert: {that: ansible_user_dir == '/home/nvidia'}, become: true}
        """,
    )
    work.apply(playbook).expect(0)


def test_text_paths_and_results(work):
    work.sh("""
        mkdir -p /etc/ansible/facts.d; cd /etc/ansible/facts.d
        printf '[rack]\\nslot=4\\n' > site.fact
        printf '#!/bin/sh\\necho [1]' > made.fact; chmod +x made.fact
    """)
    playbook = work.playbook(r"""
        - copy: dest=/opt/app/conf content='fps=30\nwidth=640\n'
        - lineinfile: path=/opt/app/conf regexp='^fps=\\d+' line='fps=60'
        - copy:
            dest: /opt/app/$USER-${KIND}-$UNSET
            content: |
              contextBLANK
              BLANK
              end
          environment: {KIND: patch}
        - {file: {path: /opt/app/conf, mode: "2755"}, register: made}
        - {command: no-such-tool, register: probe, failed_when: false}
        - assert:
            that:
              - made.mode == '02755' and probe.rc == 2
              - ansible_local.site.rack.slot == '4' and ansible_local.made == [1]
              - ansible_userspace_bits == '64' and ansible_processor_cores > 0
        - command: "{{ ansible_facts.python.executable }} -V"
    """)
    playbook.write_text(playbook.read_text().replace("BLANK", " "))
    work.apply(playbook).expect(0)
    assert work.sh("cat /opt/app/conf '/opt/app/root-patch-$UNSET'") == "fps=60\nwidth=640\ncontext \n \nend"


def test_a_condition_sees_all_of_an_output_or_fails(work):
    playbook = work.playbook("""
        - name: long
          shell: printf '%3000000s ERROR %3000000s'
          register: said
          failed_when: "'ERROR' not in said.stdout"
        - {name: endless, shell: "printf '%33000000s'", register: said}
        - {name: its code, assert: {that: said.rc == 0}}
        - {name: its text, assert: {that: "'ERROR' not in said.stdout | default('')"}}
    """)
    result = work.apply(playbook).expect(1)
    assert list(result.tasks.values()) == ["changed", "changed", "ok", "failed"]
    assert "over 30 MiB" in result.host["tasks"][-1]["message"]


def test_an_indirect_unit_is_enabled_once_and_undone(work):
    work.sh(r"""
        cd /etc/systemd/system
        printf '[Service]\nExecStart=/bin/cat\n[Install]\nAlso=echo.socket\n' > echo.service
        printf '[Socket]\nListenStream=/run/echo\n[Install]\nWantedBy=sockets.target\n' > echo.socket
    """)
    playbook = work.playbook("- systemd: {name: echo, enabled: true}")
    assert [work.apply(playbook).expect(0).tasks["systemd"] for _ in range(2)] == ["changed", "ok"]
    assert work.sh("systemctl is-enabled echo.socket") == "enabled"
    work.run("rollback").expect(0)
    assert work.sh("systemctl is-enabled echo.socket", check=False) == "disabled"


def test_a_role_ends_early_each_time_that_it_is_included(work):
    work.write(
        "roles/early/tasks/main.yml",
        """
        - {meta: end_role, when: item == 'skipped'}
        - copy: {content: x, dest: "/opt/app/{{ item }}"}
        - meta: end_role
        - fail:
        """,
    )
    playbook = work.playbook("""
        - {include_role: {name: early}, loop: [first, skipped, last]}
        - copy: {content: x, dest: /opt/app/outside}
    """)
    work.apply(playbook).expect(0)
    assert work.sh("ls /opt/app").split() == ["first", "last", "outside"]


def test_rsync_options_delete_and_keep_what_is_newer(work):
    for name in ("older", "newer"):
        work.write(f"assets/{name}", "ours")
    work.sh("cd /opt/app; echo theirs | tee older newer surplus")
    work.sh("cd /opt/app; touch -d 2001-01-01 older; touch -d tomorrow newer")
    task = "synchronize: {src: ../assets/, dest: /opt/app/, rsync_opts: [--delete, --update]}"
    work.apply(work.playbook(f"- {task}")).expect(0)
    assert work.sh("cd /opt/app; grep . *").split() == ["newer:theirs", "older:ours"]


def test_a_reboot_command_still_needs_the_operators_consent(work):
    playbook = work.playbook("- reboot: {reboot_command: touch /opt/app/own && systemctl reboot}")
    assert work.apply(playbook).host["status"] == "reboot_pending"
    assert work.sh("ls /opt/app") == ""
    assert work.apply(playbook, "--allow-reboot").expect(0).host["reboots"] == 1
    assert work.sh("ls /opt/app") == "own"

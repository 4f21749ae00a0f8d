---
- {name: No shell, command: echo a | cat $HOME > z, register: plain}
- {name: Words, command: {argv: [echo, $HOME, two words], expand_argument_vars: false}, register: words}
- {name: Input, command: {cmd: wc -c, stdin: abc, stdin_add_newline: false, strip_empty_ends: false}, register: input}
- {name: Bash, shell: "echo ${BASH_VERSION:+bash} $PWD; echo bad >&2", args: {executable: /bin/bash, chdir: /opt}, register: bash}
- {name: Creates, shell: touch /opt/made creates=/opt/ma*}
- {name: Removes, command: rm /etc/issue.net removes=/etc/issue.net}
- {name: Code, shell: exit 3, register: code, ignore_errors: true}
- {name: No program, command: unheard-of, ignore_errors: true}
- {name: Slow, command: sleep 1, register: slow}
- name: Times
  assert:
    that:
      - slow.delta is match('0:00:[0-9]{2}[.][0-9]{6}$') and slow.delta > '0:00:01'
      - slow.start | to_datetime('%Y-%m-%d %H:%M:%S.%f') < slow.end | to_datetime('%Y-%m-%d %H:%M:%S.%f')
- name: Results
  copy:
    dest: /opt/results
    content: "{{ [plain.stdout, plain.cmd | length, words.stdout_lines, input.stdout, bash.stdout, bash.stderr, code.rc, code.cmd] | to_json }}"

files:
  files/tree/a.conf: a
  files/tree/sub/b.conf: b
  files/one.txt: "1"
  files/two.txt: "2"
  vars/second.yml: "from_file: '{{ later }}'"
  many/a.yml: "{x: a, y: a}"
  many/b.yml: "y: b"
---
- {name: Dict, set_fact: {seen: "{{ seen | default([]) + [item.key ~ item.value] }}"}, with_dict: {a: 1, b: 2}}
- {name: Items, set_fact: {seen: "{{ seen + [item] }}"}, with_items: [[1, 2], 3]}
- {name: Nested, set_fact: {seen: "{{ seen + [item | join] }}"}, with_nested: [[a, b], [c]]}
- {name: Sequence, set_fact: {seen: "{{ seen + [item] }}"}, with_sequence: start=1 end=2}
- {name: Glob, copy: {src: "{{ item }}", dest: /opt/}, with_fileglob: ["*.txt"]}
- name: Tree
  file: {path: "/opt/{{ item.path }}", state: directory}
  with_community.general.filetree: tree
  when: item.state == 'directory'
- name: Control
  set_fact:
    seen: "{{ seen + [n ~ word ~ ansible_loop.last ~ ansible_loop.revindex ~ ansible_loop.previtem | default('')] }}"
  loop: [x, y]
  loop_control: {loop_var: word, index_var: n, extended: true, label: "{{ n }}", pause: 0.1}
- name: Break
  command: echo {{ item }}
  loop: [1, 2, 3]
  register: echoed
  loop_control: {break_when: [echoed.stdout == '2']}
- {name: Empty, debug: , loop: [], register: empty}
- {name: Named by a template, set_fact: {"n_{{ item }}": "{{ item }}"}, loop: [a]}
- {name: Pairs, set_fact: word=yes number=1}
- {name: First found, include_vars: "{{ item }}", with_first_found: ["{{ unset }}.yml", first.yml, second.yml]}
- {name: Folder, include_vars: {dir: many, name: many}}
- {name: Later, set_fact: {later: lazy}}
- {name: Clean, file: {path: /tmp/tries, state: absent}}
- name: Until
  shell: echo >> /tmp/tries; wc -l < /tmp/tries
  register: third
  until: third.stdout == '3'
  delay: 0
- {name: Retries alone, shell: "echo >> /tmp/tries; test $(wc -l < /tmp/tries) = 5", retries: 4, delay: 0, register: fifth}
- {name: Gives up, shell: echo >> /tmp/tries, register: never, until: false, retries: 2, delay: 0, ignore_errors: true}
- {name: Polled, command: echo polled, async: 20, poll: 1, register: polled}
- {name: Too slow, command: sleep 30, async: 1, poll: 1, ignore_errors: true}
- {name: Left running, shell: sleep 1; echo "$0 done", async: 20, poll: 0, register: job}
- {name: Awaited, async_status: {jid: "{{ job.ansible_job_id }}"}, register: ended, until: ended.finished, delay: 1, retries: 10}
- {name: Job removed, async_status: {jid: "{{ job.ansible_job_id }}", mode: cleanup}}
- {name: Tidy, shell: rm -rf ~/.ansible_async ~/.local}
- {name: Pause, pause: {seconds: 1}}
- {name: Quiet, debug: {msg: hidden, verbosity: 1}}
- {name: Undefined, debug: var=nowhere}
- {name: Expression, debug: {var: seen | length}}
- {name: Old spelling, action: copy content=a dest=/opt/action}
- {name: As a mapping, action: {module: copy, content: b, dest: /opt/action2}}
- name: Defaults
  module_defaults: {ansible.builtin.copy: {mode: "0600", content: default}}
  copy: {dest: /opt/defaults}
- name: Values
  copy:
    dest: /opt/values
    content: |
      {{ seen | to_json }} {{ n_a }} {{ word }} {{ number }} {{ from_file }} {{ many | to_json }}
      {{ echoed.results | map(attribute='stdout') | join }} {{ empty.skipped }} {{ empty.results | length }}
      {{ third.attempts }} {{ fifth.attempts }} {{ never.attempts }} {{ never.failed }}
      {{ polled.stdout }} {{ polled is finished }} {{ job is finished }} {{ ended.stdout }} {{ ended.rc }}

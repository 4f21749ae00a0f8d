files:
  Ubuntu.yml: "- {name: By a fact, copy: {content: '{{ given }}', dest: /opt/fact}, tags: go}"
  each.yml: |
    - {name: Each, copy: {content: "{{ outer }}{{ item }}", dest: "/opt/{{ outer }}{{ item }}"}, loop: [1, 2], tags: go}
  flips.yml: |
    - {name: Flips, set_fact: {flipped: true}, tags: go}
    - {name: After the flip, debug: , tags: go}
  untagged.yml: "- {name: Untagged, debug: }"
  tagged.yml: "- {name: Tagged inside, debug: , tags: go}"
  mixed.yml: "[{name: Left out, debug: }, {name: Chosen, debug: , tags: go}]"
  passed.yml: "- {name: Passed on, debug: }"
  entered.yml: "- {name: Entered, debug: , tags: go}"
  vars/Ubuntu.yml: "{from_file: by a fact, c: file}"
  vars/extra.yml: "{e: included, f: included}"
  roles/base/tasks/main.yml: "- {name: Base, debug: }"
  roles/app/meta/main.yml: "dependencies: [base]"
  roles/app/defaults/main.yml: "{a: default, b: default, number: 1}"
  roles/app/vars/main.yml: "{d: role, e: role}"
  roles/app/handlers/main.yml: "- {name: Restart, copy: {content: x, dest: /opt/restarted}}"
  roles/app/tasks/main.yml: |
    - {name: Read, include_vars: extra.yml}
    - {name: Set, set_fact: {f: fact, g: fact}}
    - name: Precedence
      copy: {content: "{{ [a, b, c, d, e, f, g, number] | join(' ') }}", dest: "/opt/app-{{ number }}"}
      vars: {e: task}
      notify: 'app : Restart'
  roles/late/tasks/main.yml: "- {name: Late, copy: {content: late, dest: /opt/late}, notify: Late handler, tags: go}"
  roles/late/handlers/main.yml: "- {name: Late handler, debug: }"
  other.yml: |
    - hosts: all
      gather_facts: false
      tags: go
      vars_prompt: [{name: answer, prompt: Which, default: the default}]
      vars: {unit: camera}
      handlers: [{name: "Restart {{ unit }}", debug: , listen: unused}]
      tasks:
        - {name: Notifies a computed name, debug: , changed_when: true, notify: Restart camera}
        - meta: flush_handlers
        - {name: Imported, assert: {that: [answer == 'the default', f == 'fact', ansible_play_name == 'all']}}
        - {meta: end_host, when: false}
        - {meta: end_play, when: true}
        - {name: After the end, fail: }
flags: [--tags, go]
differs:
  "run 1 order": The handlers of an included role run before the play's own, as those of any role.
---
- hosts: all
  become: true
  collections: [community.general]
  vars: {b: play, c: play, d: play, which: flips}
  vars_files: [[vars/absent.yml, "vars/{{ ansible_distribution }}.yml"]]
  pre_tasks:
    - {name: First, debug: {var: from_file}, tags: go, changed_when: true, notify: [topic]}
  roles:
    - {role: app, number: 80, g: parameter, tags: go}
  tasks:
    - {include_tasks: "{{ ansible_distribution }}.yml", vars: {given: value}, tags: go}
    - {include_tasks: each.yml, loop: [a, b, c], loop_control: {loop_var: outer}, when: outer != 'b', tags: go}
    - {include_tasks: flips.yml, when: flipped is undefined, tags: go}
    - {name: Reset, set_fact: {flipped: false}, tags: go}
    - {import_tasks: "{{ which }}.yml", when: not flipped, tags: go}
    - {include_tasks: untagged.yml, loop: [1], tags: go}
    - {include_tasks: tagged.yml, loop: [1]}
    - {include_tasks: untagged.yml, tags: always}
    - {include_tasks: mixed.yml, tags: go}
    - {include_tasks: passed.yml, tags: go}
    - {include_tasks: entered.yml}
    - {include_tasks: {file: untagged.yml, apply: {tags: go}}, tags: always}
    - {include_tasks: absent.yml, when: ansible_distribution == 'Fedora', tags: go}
    - {name: Another distribution, ansible.builtin.dnf: name=x, when: ansible_os_family == 'RedHat', tags: go}
    - {include_role: {name: "{{ item }}"}, loop: [late], tags: go}
    - {include_role: {name: app, apply: {tags: go}}, vars: {number: 81}, tags: go}
    - {meta: flush_handlers, when: false, tags: go}
    - {name: Before the flush, debug: , tags: go, changed_when: true, notify: "{{ ['Includes'] }}"}
    - {meta: flush_handlers, tags: go}
    - {meta: reset_connection, tags: go}
    - {name: Again, setup: {filter: ansible_hostname}, register: again, tags: go}
    - {name: Filtered, assert: {that: "'ansible_kernel' not in again.ansible_facts"}, tags: go}
  post_tasks:
    - {name: Last, debug: , tags: go}
  handlers:
    - {name: Listens, debug: , listen: topic}
    - {name: Includes, include_tasks: tagged.yml}
- import_playbook: other.yml

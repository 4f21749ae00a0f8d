# The rows of docs/from-ansible.md on playbooks that a run can show.
files:
  fails.yml: "- {name: Inner failure, fail: }"
  roles/guarded/tasks/main.yml: |
    - {name: Notifies, debug: , changed_when: true, notify: Guarded handler}
    - {name: Turns the guard, set_fact: {wanted: false}}
  roles/guarded/handlers/main.yml: "- {name: Guarded handler, debug: }"
differs:
  "run ? file /opt/before": The items before a failed one are undone.
  "run ? file /opt/after": A failed item ends the loop.
  "run ? task Rescued: ansible ok, jetprov absent": ignore_errors on an include holds inside it.
  "run ? task Guarded handler: ansible skipped, jetprov ok": A role's condition does not hold for its handlers.
  "run ? order": The task Rescued.
---
- hosts: all
  become: true
  gather_facts: false
  roles: [{role: guarded, when: wanted | default(true)}]
  tasks:
    - block:
        - {name: Loop, copy: {content: x, dest: "{{ item }}"}, loop: [/opt/before, /nowhere/x, /opt/after]}
      rescue: [{name: Goes on, debug: }]
    - block: [{include_tasks: fails.yml, ignore_errors: true}]
      rescue: [{name: Rescued, debug: }]

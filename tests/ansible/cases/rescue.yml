files:
  retry.yml: |
    - block:
        - {name: Count, set_fact: {tries: "{{ tries | default(0) | int + 1 }}"}}
        - {name: Third time lucky, command: "test {{ tries }} -ge 3"}
      rescue:
        - include_tasks: retry.yml
fails: true
---
- hosts: all
  become: true
  gather_facts: false
  force_handlers: true
  tasks:
    - block:
        - {name: Before, copy: {content: before, dest: /opt/before}, notify: Noted}
        - {name: Breaks, shell: echo out; exit 3}
        - {name: Never, copy: {content: never, dest: /opt/never}}
      rescue:
        - name: Knows what failed
          copy:
            content: "{{ ansible_failed_task.name }} {{ ansible_failed_result.rc }} {{ ansible_failed_result.stdout }}"
            dest: /opt/rescued
      always:
        - {name: Always, copy: {content: always, dest: /opt/always}}
    - block:
        - block: [{name: Inner, fail: {msg: inner}}]
          always: [{name: Inner always, debug: }]
      rescue: [{name: Outer rescue, assert: {that: ansible_failed_result.msg == 'inner'}}]
    - block: [{name: Undefined, debug: {msg: "{{ nowhere }}"}}]
      rescue: [{name: Rescues that too, debug: }]
    - block: [{name: Ignored, fail: , ignore_errors: true}]
      rescue: [{name: Not needed, debug: }]
    - include_tasks: retry.yml
    - block: [{name: Fails first, assert: {that: [1 == 1, 1 == 2], fail_msg: no}}]
      rescue: [{name: Fails again, command: /bin/false}]
      always: [{name: Even so, copy: {content: last, dest: /opt/last}}]
    - {name: Not reached, debug: }
  handlers:
    - {name: Noted, copy: {content: forced, dest: /opt/forced}}

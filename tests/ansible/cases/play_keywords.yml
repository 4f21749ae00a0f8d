boards: 2
---
- hosts: all
  order: inventory
  port: 22
  throttle: 1
  become: true
  remote_user: nvidia
  serial: 1
  max_fail_percentage: 0
  strategy: linear
  ignore_unreachable: false
  gather_subset: [min]
  gather_timeout: 60
  environment: {OUTER: play, BOTH: play}
  tasks:
    - name: Environment
      shell: echo $OUTER $BOTH {{ ansible_play_batch | length }} {{ ansible_distribution }} >/opt/environment
      environment: {BOTH: task}
    - {name: Only checked, file: {path: /opt/never, state: directory}, check_mode: true, diff: true}
    - {name: Hidden, copy: {dest: "/opt/{{ item | first }}", content: hush}, with_list: [[a, b]], no_log: true}
    - {name: Too slow, command: sleep 20, timeout: 1, ignore_errors: true}

boards: 2
setup: useradd -m guest
differs:
  "run ? task Once on 2: ansible absent, jetprov skipped": The report says where it ran.
  "run ? order on 2": The same.
---
- hosts: localhost
  gather_facts: false
  tasks:
    - {name: Build, copy: {content: built, dest: "{{ playbook_dir }}/built"}}
    - {name: Remember, set_fact: {build: 7}}
- hosts: all
  become: true
  any_errors_fatal: true
  tasks:
    - {name: Deploy, copy: {src: built, dest: /opt/built}}
    - {name: Own name, command: "echo {{ inventory_hostname }}", register: said, changed_when: false}
    - name: Reads the others
      copy:
        dest: /opt/peers
        content: |
          {% for host in ansible_play_hosts %}
          {{ hostvars[host].said.stdout }} {{ hostvars[host].ansible_distribution }} {{ hostvars[host].group_names | length }}
          {% endfor %}
          {{ hostvars.localhost.build }} {{ play_hosts | length }} {{ groups.all | map('extract', hostvars, 'inventory_hostname') | join }}
    - {name: The name again, command: echo other, register: said, changed_when: false}
    - {name: Once, shell: "echo {{ inventory_hostname }} | tee /opt/once", run_once: true, register: once}
    - {name: All know, copy: {content: "{{ once.stdout }}", dest: /opt/known}}
    - name: On the controller
      copy: {content: "{{ ansible_distribution }}", dest: "{{ playbook_dir }}/{{ inventory_hostname }}.txt"}
      delegate_to: localhost
      become: false
    - {name: Local action, local_action: "copy content=a dest={{ playbook_dir }}/{{ inventory_hostname }}.a", become: false}
    - name: Local connection
      copy: {content: b, dest: "{{ playbook_dir }}/{{ inventory_hostname }}.b"}
      connection: local
      become: false
    - name: On the first board
      copy: {content: here, dest: "/opt/from-{{ inventory_hostname }}"}
      delegate_to: "{{ groups.all[0] }}"
    - {name: For another, set_fact: {given: "{{ 6 * 7 }}"}, delegate_to: localhost, delegate_facts: true}
    - {name: It has it, assert: {that: [hostvars.localhost.given == 42, given is undefined]}}
    - {name: As a guest, command: id -un, become_user: guest, become_method: sudo, register: who, changed_when: false}
    - {name: Guest, assert: {that: who.stdout == 'guest'}}
    - {meta: end_host, when: inventory_hostname == ansible_play_hosts_all | first}
    - {name: The other goes on, copy: {content: x, dest: /opt/on}}

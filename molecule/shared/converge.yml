- name: Converge
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Apply
      ansible.builtin.command:
        cmd: jetprov apply inventory.yml {{ playbook | default('') }} --allow-reboot --json
        chdir: "{{ molecule_ephemeral_directory }}/lab"
      register: apply
      # Molecule's idempotence step goes by this.
      changed_when: >-
        apply.rc == 0 and (apply.stdout | from_json).hosts.values() | selectattr('status', 'ne', 'ok') | list != []

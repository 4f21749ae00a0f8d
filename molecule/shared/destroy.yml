- name: End the lab boards
  hosts: localhost
  gather_facts: false
  tasks:
    - name: End them, and remove the folder
      ansible.builtin.shell: jetprov lab down "$MOLECULE_EPHEMERAL_DIRECTORY/lab" && rm -rf "$MOLECULE_EPHEMERAL_DIRECTORY/lab"
      changed_when: true

- name: Start the scenario's lab boards
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Copy its variables and playbooks to where the lab's inventory will be
      ansible.builtin.copy:
        src: "{{ project | default(molecule_scenario_directory ~ '/project') }}/"
        dest: "{{ molecule_ephemeral_directory }}/lab"
        mode: preserve

    - name: Boot the boards
      ansible.builtin.command:
        argv: "{{ ['jetprov', 'lab', 'up', molecule_ephemeral_directory ~ '/lab'] + profiles }}"
        creates: "{{ molecule_ephemeral_directory }}/lab/inventory.yml"

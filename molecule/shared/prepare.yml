- name: Run the scenario's prepare script
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run it beside the lab's inventory
      ansible.builtin.command:
        argv: [sh, -eu, "{{ molecule_scenario_directory }}/prepare.sh"]
        chdir: "{{ molecule_ephemeral_directory }}/lab"
        removes: "{{ molecule_scenario_directory }}/prepare.sh"

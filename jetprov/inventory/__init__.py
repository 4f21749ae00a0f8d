"""Hosts, groups and their variables, in the formats of Ansible, and the settings of ansible.cfg."""

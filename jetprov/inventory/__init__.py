"""Hosts, groups and their variables, in the YAML format of Ansible."""

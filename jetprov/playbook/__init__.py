"""Playbooks and roles in the format of Ansible, checked and flattened into lists of steps."""

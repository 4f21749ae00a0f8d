"""YAML that knows its lines, Ansible Vault, and argument models."""

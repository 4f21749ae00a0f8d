"""Jinja as Ansible uses it: scopes, filters, tests and lookups."""

"""Modules for accounts, services, mounts and reboots."""

"""Modules for apt, dpkg and pip."""

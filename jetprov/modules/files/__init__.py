"""Modules that copy, edit and read files."""

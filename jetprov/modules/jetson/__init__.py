"""Modules for what is particular to Jetsons."""

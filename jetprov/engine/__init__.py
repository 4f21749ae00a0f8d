"""Runs a playbook: one thread a board, with gates after each change and undo when one breaks."""

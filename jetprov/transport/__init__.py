"""A byte pipe to a Python program on a board, over SSH or on this machine."""

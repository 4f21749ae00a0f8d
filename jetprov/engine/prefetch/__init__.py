"""Reads for later tasks, sent with those of the current task."""

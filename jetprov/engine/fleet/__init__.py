"""Threads, batches and each host's final status."""

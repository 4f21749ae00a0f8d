"""Modules that run the user's own programs."""

"""Modules that use the board's network."""

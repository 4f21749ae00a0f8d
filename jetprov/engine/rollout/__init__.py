"""Canaries, `serial`, barriers and the halt."""

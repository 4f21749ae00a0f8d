"""Helpers that several gates share."""

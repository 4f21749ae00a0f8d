"""Checks that are made before any board is connected."""

"""Modules that steer a run, and neither read nor change a board."""

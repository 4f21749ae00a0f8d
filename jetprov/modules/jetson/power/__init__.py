"""The `jetson_power` module."""

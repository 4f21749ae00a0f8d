"""The `jetson_engine` module."""

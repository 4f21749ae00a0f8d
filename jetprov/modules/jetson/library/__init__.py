"""The `jetson_library` module."""

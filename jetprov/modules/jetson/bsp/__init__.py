"""The `jetson_bsp` module."""

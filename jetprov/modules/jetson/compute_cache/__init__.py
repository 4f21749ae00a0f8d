"""The `jetson_compute_cache` module."""

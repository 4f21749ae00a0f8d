"""One board's way through one play."""

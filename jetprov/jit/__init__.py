"""`jit` and `cache capture`: which library compiles at start-up, and the cache that prevents it."""

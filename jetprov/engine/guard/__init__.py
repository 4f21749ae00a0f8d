"""The guard: the only way to write to a board, and the verdict on what was written."""

"""The simulation that runs inside a board. Standard library only, and few imports, so that it starts fast."""

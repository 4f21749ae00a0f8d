"""What a command does on a fleet around the engine, or in its place."""

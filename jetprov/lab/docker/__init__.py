"""What the `-docker` profiles add to a board. No other profile builds or loads any of it."""

"""Rules about gates, tasks and the board as a whole."""

"""Progress and reports for a person at a terminal."""

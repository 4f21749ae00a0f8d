"""Functions that run on a board, sent for each call: Python 3.6 and its standard library only."""

"""Programs that modules send to a board when they need them: standard library, Python 3.6, one file each."""

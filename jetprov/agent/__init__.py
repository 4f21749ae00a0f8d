"""The board's side: a few generic verbs, sent over the channel and never installed.

Everything here runs on Python 3.6 with the standard library alone, and imports its siblings relatively.
"""

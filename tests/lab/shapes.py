"""Compare a stand-in's output with a real board's, leaving out what varies between runs."""

import re


def shape(text):
    """The lines of a text with each number replaced, and with no time stamps."""
    text = re.sub(r"\[\d\d/\d\d/\d{4}-[\d:]{8}\] ", "", text)
    return re.sub(r"\d+(\.\d+)?(e-?\d+)?", "N", text).splitlines()


def without(pattern, text):
    return re.sub(pattern, "", text)

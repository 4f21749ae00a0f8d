"""`explain`: what a pasted text is, what it shows and what to do, by the parsers and rules of `audit`."""

"""How boards differ: from the declaration, from their last good state, and from each other."""

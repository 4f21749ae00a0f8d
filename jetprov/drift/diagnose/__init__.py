"""`diagnose`: why one board is slower than another, by comparison and by experiment."""

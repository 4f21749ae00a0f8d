"""jetprov beside its peers, on the same lab boards. See docs/performance.md."""

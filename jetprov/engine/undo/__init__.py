"""Transactions, the revert timer and crash recovery."""

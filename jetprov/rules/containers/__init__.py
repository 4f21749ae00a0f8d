"""Rules about Docker's containers."""

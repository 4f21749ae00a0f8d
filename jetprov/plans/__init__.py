"""Saved plans: `plan --out` and `apply --plan`."""

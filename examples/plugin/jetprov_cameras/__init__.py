"""A module, a gate and a rule, which pyproject.toml names to jetprov."""

"""Prints docs/rules.md from the rules' docstrings."""

from jetprov.rules.util.docs import page

if __name__ == "__main__":
    print(page(), end="")

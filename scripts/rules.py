"""Prints docs/rules.md from the rules' docstrings."""

from jetprov.rules.manual import page

if __name__ == "__main__":
    print(page(), end="")

"""One report for every command that reaches boards, and the ways to show it."""

"""What `audit` knows to look for: one rule a file. Rules judge readings, and never touch a board."""

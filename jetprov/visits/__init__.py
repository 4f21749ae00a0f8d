"""Commands that visit boards without a playbook, and change nothing on them."""

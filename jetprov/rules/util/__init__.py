"""The readings that rules judge, and the evaluation of rules and waivers."""

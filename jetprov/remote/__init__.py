"""The controller's handle on one board: typed reads and steps, carried to the agent in batches."""

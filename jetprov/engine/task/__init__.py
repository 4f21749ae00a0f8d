"""One task: its loop, arguments, observation, change and result."""

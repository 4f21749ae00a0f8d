"""When gates are measured, and which change they blame."""

"""What the controller keeps between runs, in the state folder or on a PostgreSQL server."""

"""Help with writing a project: a scaffold to start from, and schemas for editors."""

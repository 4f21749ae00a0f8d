"""Reading a board: the questions whose answers the domain's parsers understand."""

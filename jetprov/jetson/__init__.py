"""What jetprov knows about Jetsons: pure parsers, catalogues and decisions."""

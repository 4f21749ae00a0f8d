"""What jetprov knows about CUDA's files: pure parsers and decisions."""

"""What jetprov knows about TensorRT: pure parsers and decisions."""

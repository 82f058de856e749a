"""Caption decoders, one to a file."""

"""The compiled inner loops of the encodings. Each is tested against a short formula."""

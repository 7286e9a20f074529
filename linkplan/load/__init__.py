"""From a path or bytes to a Module: formats, archives, libraries and dialects."""

"""From a path or bytes to an input of a link: formats, archives, libraries and dialects."""

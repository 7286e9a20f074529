"""One file a pass, named after it. No pass imports another."""

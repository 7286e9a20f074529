"""What a module is compiled for: triples, CPUs, features and sections."""

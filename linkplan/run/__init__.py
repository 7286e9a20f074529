"""The executor: a plan in, its outputs and its journal out."""

"""Passes, their contracts, and the scheduler and runner of pipelines."""

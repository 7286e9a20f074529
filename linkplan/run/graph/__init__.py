"""From a plan to its steps."""

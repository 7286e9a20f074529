"""From a YAML file to the checked, typed plans that `run` executes. Start at `loader.py`."""

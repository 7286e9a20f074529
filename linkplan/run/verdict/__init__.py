"""What a run built and whether that was expected, as the journal has it."""

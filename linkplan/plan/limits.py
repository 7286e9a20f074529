"""How large a plan may be. Each limit is far above real use, and is checked before the work."""

PLAN_BYTES = 32 * 2**20  # also of an "@FILE" list
NESTING = 32
VALUES = 2_000_000  # with every alias, glob and list expanded; a list or mapping counts as two
EXPANDED_CHARACTERS = 64 * 2**20  # of text, with every alias and variable expanded
VARIABLE_NESTING = 64  # variables whose values name variables
COMBINATIONS = 4096  # before `exclude`
MATRIX_VALUES = 3_000_000  # the plan's values, times its combinations

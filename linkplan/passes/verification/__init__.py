"""The rules that a link or a pass could break, and the checks of what contracts claim."""

"""Views of the journal: report files, the terminal summary and the answers to "why"."""

"""Telling how old a module's IR is, and bringing modules of different ages to the newest."""

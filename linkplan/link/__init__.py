"""Joining modules: which symbols come in is decided apart from moving them."""

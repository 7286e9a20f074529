"""A first plan for what a folder holds: its IR, or else its compilation database, or its sources.

The plan is meant to run as written. Each input that defines `main` becomes a program of its own.
"""

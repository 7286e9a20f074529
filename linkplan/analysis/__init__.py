"""What can be worked out about IR without changing it."""

"""What built-in passes share or lean on, since none may import another."""

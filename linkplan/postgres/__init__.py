"""What `linkplan postgres` needs beyond a plan: the server, its installation, and the answer."""

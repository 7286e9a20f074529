"""What `inline` and `always-inline` share: deciding on a call, and replacing it."""

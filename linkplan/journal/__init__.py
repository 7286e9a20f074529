"""Every decision with its reason, recorded where it is made. Reports are views of this."""

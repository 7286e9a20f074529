"""Steps, and the scheduler that runs those which the cache lacks."""

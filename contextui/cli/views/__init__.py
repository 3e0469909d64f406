"""Results as lines for people to read."""

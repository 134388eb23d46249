"""Records, the map that they make, and the statuses that follow from it."""

"""Running gates and laws, here or on a cluster."""

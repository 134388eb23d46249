"""Running gates and laws, and the cache of their passes."""

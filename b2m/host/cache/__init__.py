"""The cache of passed gates."""

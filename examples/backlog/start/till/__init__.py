"""Sums for a till. An amount is a whole number of cents."""

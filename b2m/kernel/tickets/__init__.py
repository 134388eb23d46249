"""Backlogs as people and trackers keep them, and the tickets that they become."""

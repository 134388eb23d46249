"""What runs have done, for people: `status`, the data of the page, and what `prune` may remove."""

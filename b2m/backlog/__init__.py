"""Tickets, and a person's review of held work."""

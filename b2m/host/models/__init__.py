"""Asking a model, through a command or an endpoint."""

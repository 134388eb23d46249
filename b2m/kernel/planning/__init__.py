"""Splitting a contract with a model's help, and the record of earlier splits."""

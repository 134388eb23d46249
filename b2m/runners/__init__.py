"""All that b2m knows of each test runner."""

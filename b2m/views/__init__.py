"""Reports turned into text, JSON, diagrams and the map's page."""

"""What the page shows of a run, and what a person does from there."""

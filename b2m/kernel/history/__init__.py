"""What landed, as people read it: commit messages, and the text of a pull request."""

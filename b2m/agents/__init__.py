"""The programs that b2m drives, and what it tells them."""

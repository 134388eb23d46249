"""What `tools/bench` runs. To add a case, write a function in `cases.py` and mark it `@case`."""

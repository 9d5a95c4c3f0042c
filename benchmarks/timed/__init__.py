"""What `speed.py` times. Each module is a group, with a list of `RACES`."""

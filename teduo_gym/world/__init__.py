"""What is learned about a world: its rooms, rules and events, and search in them."""

"""Learn a world's rules from its transitions: what the agent caused, what the outcomes are, and when each comes."""

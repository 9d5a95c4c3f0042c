"""The agents: TEDUO, its planner, and NMVN."""

"""What an agent is told about a state, once the goal has said what matters."""

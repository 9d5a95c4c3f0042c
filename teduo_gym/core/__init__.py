"""What every other package shares: states, goals, transitions, the policy contract, errors."""

"""The marginal likelihood of several factors: its integration, and the climb to its optimum."""

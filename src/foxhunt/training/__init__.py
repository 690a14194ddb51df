"""The one loop that every learner shares, and what it is fed."""

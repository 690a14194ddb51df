"""A Double DQN that learns the worth of each target position."""

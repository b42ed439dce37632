"""A Kalman filter on fitted equations: its model, the rows that drive it, its recursion, and its use on new data."""

"""What runs inside a user's Python under `psim -- train.py`: it turns calls into requests."""

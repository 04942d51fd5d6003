"""What runs inside a user's Python: it turns a script's calls into requests, and hosts plugins."""

"""A result: its schema, the user's work in it, what is derived from both, and its files."""

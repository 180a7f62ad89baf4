"""The default method of growth."""

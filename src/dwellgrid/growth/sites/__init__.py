"""Where cities can grow."""

"""How much cities grow."""

"""How much cities grow: each region's demand, read from a table or estimated from its economy."""

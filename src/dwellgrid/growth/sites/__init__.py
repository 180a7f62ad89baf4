"""Where cities can grow: the land and its regions, and the sites, or cells that can change."""

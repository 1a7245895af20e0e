"""Links: lasting connections between members, over which entries are exchanged."""

"""The only way in which a feature reads or writes memory, or keeps local state."""

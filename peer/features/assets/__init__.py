"""Files attached to a project or a workspace, on every machine of its space."""

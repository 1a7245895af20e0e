"""Syncing machines that are never online together: bundle files, and mailboxes that hold them."""

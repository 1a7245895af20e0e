"""The running machine: capture, links to other machines, and the operations."""

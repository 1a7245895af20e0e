"""The running machine: capture, links to other machines, and the operations."""

VERSION = "0.2.0"

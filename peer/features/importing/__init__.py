"""Importing other memory tools' data, single transcripts, and Peer's own exports."""

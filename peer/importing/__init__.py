"""Taking in what other memory tools kept, single transcripts, and exports of Peer itself."""

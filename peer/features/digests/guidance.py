"""What the installed skill tells agents about digests."""

GUIDANCE = (
    "To keep long output out of your context, use `peer run -- COMMAND` for tests, builds and logs, `peer read FILE` "
    "to outline a large file, and `peer grep PATTERN`. A subagent can pipe a long report to `peer digest`. Each prints "
    "a digest with a pointer; `peer expand POINTER` with `--lines A-B` or `--symbol NAME` gives the rest."
)

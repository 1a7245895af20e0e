"""Keeping the index in step with the log.

`service` runs on the event loop and `worker` on a thread of its own. They talk through the types in `messages`.
"""

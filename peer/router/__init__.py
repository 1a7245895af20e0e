"""The output router: long tool output is kept on this machine, and an agent gets a digest with a pointer to it."""

"""Going on with any session, on any machine, in any agent. The background peer plans; the caller starts it."""

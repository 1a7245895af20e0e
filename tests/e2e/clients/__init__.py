"""The real agent clients, run offline against a scripted model.

    with open_client("claude", machine.environment, project) as claude:
        turn = claude.ask("Why is the test red?", Shell("pytest"), Recall("flaky test"), Say("Found it."))
        assert "what another machine learned" in turn.sent
        claude.ask("And now?", resume=turn.session)

The clients, with their tools, hooks and files, are real; only the model's replies are scripted. They need root (for a
network namespace) and `.ci/install-clients`; without either, the test skips.
"""

from tests.e2e.clients.client import Client, Turn, make_project, open_client
from tests.e2e.clients.script import Call, Edit, Read, Recall, Say, Shell
from tests.e2e.clients.setups import SETUPS

CLIENTS = list(SETUPS)

__all__ = ["CLIENTS", "Call", "Client", "Edit", "Read", "Recall", "Say", "Shell", "Turn", "make_project", "open_client"]

"""An agent's session as Peer meets it: through its hooks, and through the commands that it runs."""

import json
import uuid

from tests.e2e.clients import make_project


def checkout(machine, name):
    """Make the repository example.com/dev/NAME on a machine. Its one file keeps its first commit apart from others'."""
    return make_project(machine.home / name, {"README": name}, remote=f"git@example.com:dev/{name}.git")


class Session:
    def __init__(self, machine, cwd):
        self.machine, self.cwd, self.id = machine, cwd, str(uuid.uuid4())

    def run(self, *arguments, **options):
        return self.machine.run(*arguments, cwd=self.cwd, env={"CLAUDE_CODE_SESSION_ID": self.id}, **options)

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def inbox(self, *flags):
        return [message["text"] for message in self.json("inbox", *flags)["messages"]]

    def hook(self, event, **fields):
        """Return what a hook adds to the session's context."""
        payload = json.dumps({"hook_event_name": event, "session_id": self.id, "cwd": str(self.cwd), **fields})
        printed = self.machine.run("hook", "claude", input=payload, env={"PEER_HOOK_SECONDS": "60"}).stdout
        return printed and json.loads(printed)["hookSpecificOutput"]["additionalContext"]

    def prompt(self):
        return self.hook("UserPromptSubmit", prompt="ok")

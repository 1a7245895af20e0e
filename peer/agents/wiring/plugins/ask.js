// Written by `peer install`, which replaces any changes.
import { execFile } from "node:child_process"
import { homedir } from "node:os"

const [program, ...hookArguments] = {hook_json}

// Resolves to { context, receipt, refusal }, or to {} when Peer has nothing to say or cannot run.
const ask = (event, fields) =>
  new Promise((resolve) => {
    const child = execFile(program, hookArguments, { timeout: 10000 }, (_, output) => resolve(output))
    child.stdin.on("error", () => {})
    // A plugin's own working directory is its host's, so a session without a folder counts as one in no project.
    child.stdin.end(JSON.stringify({ hook_event_name: event, ...fields, cwd: fields.cwd || homedir() }))
  })
    .then(JSON.parse)
    .catch(() => ({}))

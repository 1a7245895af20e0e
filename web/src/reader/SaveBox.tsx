import { useState } from "preact/hooks";
import { useQuery } from "../api/query";
import type { Origin } from "../api/shapes";
import { Picker } from "../parts/bits";
import { act } from "../parts/toast";
import { href } from "../route";

/** Keeps a running session in a checkpoint, whole or as a summary. */
export function SaveBox({ origin }: { origin: Origin }) {
  const board = useQuery("checkpoint", { project: origin.project }).data;
  const [[picked, summary], setValues] = useState(["", ""]);
  if (!board) return null;
  const holder = board.checkpoints.find((one) => one.sessions.some((saved) => saved.id === origin.id));
  const to = picked || holder?.name || board.current;
  if (!to) {
    return (
      <p class="save-box muted">
        To keep this session for the next one, <a href={href("map", { project: origin.project })}>start a checkpoint</a>
      </p>
    );
  }

  async function submit(event: SubmitEvent) {
    event.preventDefault();
    if (await act("save", { session: origin.id, to, summary, project: origin.project })) setValues(["", ""]);
  }

  return (
    <form class="save-box" onSubmit={submit}>
      <input
        aria-label="Summary"
        placeholder="A summary to load in place of the dialogue (optional)"
        value={summary}
        onInput={(event) => setValues([picked, event.currentTarget.value])}
      />
      <Picker
        label="Checkpoint"
        value={to}
        options={board.checkpoints.map(({ name }) => name)}
        onPick={(name) => setValues([name, summary])}
      />
      <button type="submit" class="button primary">
        {holder ? "Save again" : "Save now"}
      </button>
    </form>
  );
}

import { useState } from "preact/hooks";
import { useQuery } from "../api/query";
import { Picker } from "../parts/bits";
import { act } from "../parts/toast";
import { href } from "../route";

/** Keeps a running session in a checkpoint, whole or as a summary. */
export function SaveBox({ session, project }: { session: string; project: string }) {
  const board = useQuery("checkpoint", { project }).data;
  const [[picked, summary], setValues] = useState(["", ""]);
  if (!board) return null;
  const holder = board.checkpoints.find((one) => one.sessions.some((saved) => saved.id === session));
  const to = picked || holder?.name || board.current;
  if (!to) {
    return (
      <p class="save-box muted">
        To keep this session for the next one, <a href={href("map", { project })}>start a checkpoint</a>
      </p>
    );
  }

  async function submit(event: SubmitEvent) {
    event.preventDefault();
    if (await act("save", { session, to, summary, project })) setValues(["", ""]);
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

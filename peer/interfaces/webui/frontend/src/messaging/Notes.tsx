import { Plus, StickyNote } from "lucide-preact";
import { useState } from "preact/hooks";
import { call, type Result } from "../api/client";
import { useQuery } from "../api/query";
import { counted } from "../format";
import { Badge, Button, Empty, Facts, Failed } from "../parts/bits";
import { ask, Dialog, open } from "../parts/dialog";
import { Markdown } from "../parts/Markdown";
import { Menu } from "../parts/Menu";
import { act, toast } from "../parts/toast";
import { forget, promote } from "../reader/actions";
import { projectField, type Scope, within } from "./scope";

type Note = Result<"notes">["notes"][number];

const gist = (note: Note) => note.text.split("\n")[0].slice(0, 80);

function add(scope: Scope) {
  ask({
    title: "New note",
    fields: {
      text: { label: "Note", rows: 5 },
      tags: { label: "Tags", hint: "With commas between", optional: true },
      project: projectField(scope),
    },
    action: "Remember",
    async run({ text, tags, project }) {
      const { kind } = await call("remember", { text, tag: tags ? [tags] : [], project });
      if (kind === "intention") toast("Kept as an intention. `peer intentions` lists those.");
    },
  });
}

function edit({ id, text, version }: Note) {
  ask({
    title: "Edit the note",
    text: "Changes made elsewhere in the meantime are merged with yours.",
    fields: { text: { label: "Note", value: text, rows: 10 } },
    action: "Save",
    run: ({ text }) => call("notes edit", { id, text, version }),
  });
}

async function showHistory({ id }: Note) {
  const history = await act("notes history", { id });
  if (!history) return;
  open(() => (
    <Dialog title="Earlier wordings">
      {history.versions.map((version) => (
        <div key={version.time} class="card stack">
          <Facts of={version} />
          <p class="lines">{version.text}</p>
        </div>
      ))}
    </Dialog>
  ));
}

async function remove({ id }: Note) {
  if (await act("notes delete", { id })) toast("Deleted.", { undo: () => act("notes restore", { id }, "Restored.") });
}

function NoteCard({ note }: { note: Note }) {
  return (
    <article class="card stack">
      <div class="row top">
        <div class="grow">
          <Markdown text={note.text} />
        </div>
        <Menu
          label={`Note ${gist(note)}`}
          items={[
            { label: "Edit…", run: () => edit(note) },
            { label: "Judge…", run: () => promote(note) },
            { label: "Earlier wordings", run: () => showHistory(note) },
            { label: "Delete", run: () => remove(note) },
            { label: "Forget…", danger: true, run: () => forget({ id: note.id, title: gist(note) }) },
          ]}
        />
      </div>
      <Facts of={note}>
        {note.state && <Badge tone={note.state === "accepted" ? "good" : "warn"}>{note.state}</Badge>}
        {note.type && <Badge>{note.type}</Badge>}
        {note.tags.map((tag) => (
          <Badge key={tag}>#{tag}</Badge>
        ))}
      </Facts>
    </article>
  );
}

export function Notes({ scope }: { scope: Scope }) {
  const [limit, setLimit] = useState(100);
  const { data, error } = useQuery("notes", { project: scope.project, limit });
  const notes = within(scope, data?.notes);
  return (
    <>
      <div class="row between">
        <span class="muted">{notes && counted(notes.length, "note")}</span>
        <Button Icon={Plus} label="New note" onClick={() => add(scope)} />
      </div>
      <Failed error={error} />
      {notes?.length === 0 && (
        <Empty Icon={StickyNote} title="No notes yet">
          Write down what every agent should know, here or with `peer remember`.
        </Empty>
      )}
      {notes?.map((note) => (
        <NoteCard key={note.id} note={note} />
      ))}
      {data && data.total > limit && <Button label="Show more" onClick={() => setLimit(limit * 3)} />}
    </>
  );
}

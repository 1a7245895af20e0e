/** Everything that can be done to one project's checkpoints and saved sessions. */
import { createContext } from "preact";
import { call, type Result } from "../api/client";
import type { Checkpoint } from "../api/shapes";
import { counted } from "../format";
import { ask } from "../parts/dialog";
import type { Item } from "../parts/Menu";
import { act, toast } from "../parts/toast";
import { embedded } from "../route";

export type Curation = ReturnType<typeof curationOf>;
export const Desk = createContext(null as unknown as { curation: Curation; load?: Result<"load"> });

export function curationOf(project: string, board: Result<"checkpoint">) {
  const names = board.checkpoints.map(({ name }) => name);

  function create(prefix = "") {
    const planned = prefix ? null : board.next_stage;
    ask({
      title: prefix ? `New sub-checkpoint of ${prefix.slice(0, -1)}` : "New checkpoint",
      fields: { name: { label: "Name", value: planned } },
      action: "Create",
      run: ({ name }) => call("checkpoint new", { name: prefix + name, project }),
    });
  }

  async function chooseTemplate() {
    const listed = await act("checkpoint template", {});
    if (!listed || !("templates" in listed)) return;
    const options = Object.entries(listed.templates).map(([name, stages]): [string, string] => [
      name,
      `${name}: ${stages.join(", ")}`,
    ]);
    ask({
      title: "Choose a template",
      text: "It names the stages ahead. Nothing is created until you get there.",
      fields: { name: { label: "Template", options } },
      action: "Use it",
      run: ({ name }) => call("checkpoint template", { name, project }),
    });
  }

  function editStages() {
    ask({
      title: "Edit the stages",
      fields: { stages: { label: "Stages, with commas between", value: board.stages.join(", "), optional: true } },
      action: "Save",
      run: ({ stages }) => call("checkpoint template", { stages, project }),
    });
  }

  async function backfill() {
    const plan = await act("checkpoint backfill", { dry_run: true, project });
    if (!plan?.sessions.length) return plan && toast("Every session of this project has been saved before.");
    ask({
      title: "Save the past sessions?",
      text: `This puts ${counted(plan.sessions.length, "session")} in the checkpoint “${plan.checkpoint}”.`,
      action: "Save them",
      run: () => call("checkpoint backfill", { project }),
    });
  }

  function exportAll() {
    ask({
      title: "Export as Markdown",
      fields: { folder: { label: "Folder on this machine", hint: "~/notes/shop" } },
      action: "Export",
      done: "Exported.",
      run: ({ folder }) => call("checkpoint export", { folder, project }),
    });
  }

  async function saveInto(to: string) {
    const sessions = (await act("sessions", { project, limit: 100 }))?.sessions;
    if (!sessions?.length) return sessions && toast("This project has no sessions yet.");
    ask({
      title: `Save a session to ${to}`,
      fields: { session: { label: "Session", options: sessions.map(({ id, title }) => [id, title || id]) } },
      action: "Save",
      run: ({ session }) => call("save", { session, to, project }),
    });
  }

  function checkpointItems({ name, stage, parent, current, links, sessions }: Checkpoint): Item[] {
    const unlinked = names.filter((other) => other !== name && !links.includes(other));
    const link = () =>
      ask({
        title: `Load ${name} together with`,
        fields: { other: { label: "Checkpoint", options: unlinked } },
        action: "Link",
        run: ({ other }) => call("link", { one: name, other, project }),
      });
    const rename = () =>
      ask({
        title: "Rename",
        text: "PARENT.NAME moves it under another checkpoint.",
        fields: { new_name: { label: "Name", value: name } },
        action: "Rename",
        run: ({ new_name }) => call("checkpoint rename", { name, new_name, project }),
      });
    const remove = () =>
      ask({
        title: `Delete ${name}?`,
        text: `Any sub-checkpoints go with it. The memory keeps its ${counted(sessions.length, "session")}.`,
        action: "Delete",
        danger: true,
        run: () => call("checkpoint delete", { name, force: true, project }),
      });
    return [
      !current && { label: "Make current", run: () => act("goto", { name, project }) },
      { label: "Save a session here…", run: () => saveInto(name) },
      { label: "New sub-checkpoint…", run: () => create(`${name}.`) },
      !parent && { label: "Another take", run: () => act("checkpoint take", { stage, project }) },
      unlinked.length > 0 && { label: "Link with…", run: link },
      ...links.map((other) => ({ label: `Unlink ${other}`, run: () => act("unlink", { one: name, other, project }) })),
      { label: "Rename…", run: rename },
      { label: "Delete…", danger: true, run: remove },
    ];
  }

  const items: Item[] = [
    { label: "Choose a template…", run: chooseTemplate },
    { label: "Edit the stages…", run: editStages },
    { label: "Save the past sessions…", run: backfill },
    names.length > 0 && !embedded && { label: "Export as Markdown…", run: exportAll },
  ];
  const undo = () => act("checkpoint undo", { project });
  return { project, names, items, create, chooseTemplate, backfill, saveInto, undo, checkpointItems };
}

/** What can be done to a session or a note. */
import { call, type Given, type Result } from "../api/client";
import type { Origin } from "../api/shapes";
import { counted } from "../format";
import { Command } from "../parts/bits";
import { ask, Dialog, open } from "../parts/dialog";
import { act, toast } from "../parts/toast";

type Forgotten = Extract<Result<"forget">, { dry_run: boolean }>;

export function promote({ id, kind }: Origin) {
  const hint = kind === "session" ? "Leave it empty for what the session concluded" : "Leave it empty to keep the text";
  ask({
    title: kind === "session" ? "Promote to a note" : "Judge this note",
    text: "The state shows on every later hit, on every machine.",
    fields: {
      text: { label: "Note", hint, rows: 3, optional: true },
      state: { label: "State", value: "accepted", options: ["accepted", "rejected", "superseded", "stale"] },
      reason: { label: "Reason", optional: true },
      tags: { label: "Tags", hint: "With commas between", optional: true },
    },
    action: "Promote",
    done: "Promoted.",
    run: ({ text, state, reason, tags }) =>
      call("promote", { id, text: text || null, state: state as Given<"promote">["state"], reason, tag: [tags] }),
  });
}

export async function forget({ id, title }: { id: string; title: string }, after?: () => void) {
  const plan = (await act("forget", { ids: [id], dry_run: true })) as Forgotten | undefined;
  if (!plan) return;
  const others = plan.forgotten.length - 1;
  const lines = [
    `“${title || id}”${others ? `, with ${counted(others, "subagent session")},` : ""} is erased from every machine, for good.`,
    ...plan.holding.map((one) => `The ${one.kind} “${one.title || one.id}” stays, and may repeat some of it.`),
  ];
  ask({
    title: "Forget this?",
    text: lines.join("\n"),
    action: "Forget",
    danger: true,
    async run() {
      const { untold } = (await call("forget", { ids: [id], yes: true })) as Forgotten;
      toast(untold.length ? `Forgotten here. ${untold.join(", ")} will follow at the next sync.` : "Forgotten.");
      after?.();
    },
  });
}

export async function save(id: string, project: string | null) {
  if (!project) return toast("This session belongs to no project, so it has no checkpoints.", { bad: true });
  const board = await act("checkpoint", { project });
  if (!board) return;
  const options = board.checkpoints.map(({ name }) => name);
  ask({
    title: "Save to a checkpoint",
    text: "Its dialogue is then loaded into later sessions of this project.",
    fields: {
      to: options.length
        ? { label: "Checkpoint", value: board.current, options }
        : { label: "Name a first checkpoint" },
    },
    action: "Save",
    async run({ to }) {
      if (!options.length) await call("checkpoint new", { name: to, project });
      return call("save", { session: id, to, project });
    },
  });
}

export async function resume({ id }: Origin) {
  const commands = (await act("resume commands", { id }))?.commands;
  if (!commands) return;
  open(() => (
    <Dialog title="Resume this session">
      {commands.map(({ title, command }) => (
        <div key={command} class="field">
          <span>In {title}</span>
          <Command text={command} />
        </div>
      ))}
    </Dialog>
  ));
}

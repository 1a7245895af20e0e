import { Eye, EyeOff, Pencil, X } from "lucide-preact";
import { useContext } from "preact/hooks";
import { call, type Result } from "../api/client";
import { useQuery } from "../api/query";
import type { Checkpoint } from "../api/shapes";
import { classes, number } from "../format";
import { Badge, Chip, Facts, Failed, IconButton, Picker, Time } from "../parts/bits";
import { ask } from "../parts/dialog";
import { Markdown } from "../parts/Markdown";
import { Menu } from "../parts/Menu";
import { act } from "../parts/toast";
import { embedded, go } from "../route";
import { Desk } from "./curation";
import { latestFirst, SessionRows } from "./SessionRow";

type Curated = Result<"checkpoint show">;
type Target = { session: string; project: string };

function Title({ text, onClose }: { text: string; onClose: () => void }) {
  return (
    <div class="row top">
      <h2 class="grow">{text}</h2>
      <IconButton Icon={X} label="Back to the next load" onClick={onClose} />
    </div>
  );
}

export function CheckpointSessions({ checkpoint, onClose }: { checkpoint: Checkpoint; onClose: () => void }) {
  return (
    <>
      <Title text={checkpoint.name} onClose={onClose} />
      <SessionRows sessions={latestFirst(checkpoint.sessions)} />
    </>
  );
}

function Exchange({ exchange, target }: { exchange: Curated["exchanges"][number]; target: Target }) {
  const { id, number, prompt, reply, dropped, rewritten } = exchange;
  const rewrite = () =>
    ask({
      title: `Rewrite exchange ${number}`,
      text: "This changes what is loaded. The session itself stays as it was.",
      fields: {
        prompt: { label: "Asked", value: prompt, rows: 4 },
        reply: { label: "Answered", value: reply, rows: 9 },
      },
      action: "Save",
      run: (texts) => call("checkpoint rewrite", { ...target, exchange: id, ...texts }),
    });
  return (
    <article class={classes("card stack exchange", dropped && "dropped")}>
      <div class="row">
        <span class="muted grow">Exchange {number}</span>
        {rewritten && <Badge tone="info">rewritten</Badge>}
        {dropped && <Badge tone="warn">dropped</Badge>}
        <IconButton Icon={Pencil} label={`Rewrite exchange ${number}`} onClick={rewrite} />
        <IconButton
          Icon={dropped ? Eye : EyeOff}
          label={`${dropped ? "Restore" : "Drop"} exchange ${number}`}
          onClick={() => act("checkpoint drop", { ...target, exchange: id, restore: dropped })}
        />
      </div>
      <p class="lines asked">{prompt}</p>
      <Markdown text={reply} />
    </article>
  );
}

function writeSummary(target: Target, value: string | null) {
  ask({
    title: "Load a summary in place of the dialogue",
    fields: { summary: { label: "Summary", hint: "Leave it empty for the dialogue", value, rows: 10, optional: true } },
    action: "Save",
    run: ({ summary }) => call("save", { ...target, summary }),
  });
}

function askForSummary(target: Target, agents: string[]) {
  ask({
    title: "Have an agent summarise it",
    text: "This sends the dialogue to the agent's model, on your own quota. It can take a minute or two.",
    fields: { agent: { label: "Agent", options: agents } },
    action: "Summarise",
    run: ({ agent }) => call("checkpoint summarise", { ...target, agent }),
  });
}

export function SavedSession({ session, onClose }: { session: string; onClose: () => void }) {
  const { project, names } = useContext(Desk).curation;
  const target = { session, project };
  const { data: saved, error } = useQuery("checkpoint show", target);
  const agents = useQuery("checkpoint summarisers", embedded ? null : {}).data?.agents ?? [];
  return (
    <>
      <Title text={saved?.title ?? ""} onClose={onClose} />
      <Failed error={error} />
      {saved && (
        <>
          <Facts of={{ ...saved, project: null }}>{number(saved.tokens)} tokens</Facts>
          <div class="row wraps">
            <Picker
              label="Checkpoint"
              any={saved.checkpoint ? undefined : "In no checkpoint"}
              value={saved.checkpoint ?? ""}
              options={names}
              onPick={(to) => act(saved.checkpoint ? "checkpoint move" : "save", { ...target, to })}
            />
            <Chip
              on={saved.skipped}
              label="Skip"
              onClick={() => act(saved.skipped ? "checkpoint unskip" : "checkpoint skip", target)}
            />
            <span class="end">
              <Menu
                label="More for this session"
                items={[
                  { label: "Write a summary…", run: () => writeSummary(target, saved.summary) },
                  agents.length > 0 && {
                    label: "Have an agent summarise it…",
                    run: () => askForSummary(target, agents),
                  },
                  !embedded && { label: "Read the whole session", run: () => go("search", { id: session }) },
                  saved.history.length > 0 && {
                    label: "Undo its last change",
                    run: () => act("checkpoint undo", target),
                  },
                  { label: "Take it out", danger: true, run: () => act("checkpoint remove", target) },
                ]}
              />
            </span>
          </div>
          {saved.summary ? (
            <article class="card stack">
              <span class="muted">Summary, loaded in place of the dialogue</span>
              <Markdown text={saved.summary} />
            </article>
          ) : (
            saved.exchanges.map((exchange) => <Exchange key={exchange.id} {...{ exchange, target }} />)
          )}
          <section class="stack">
            <h3 class="heading">History</h3>
            {saved.history.map(({ time, what }) => (
              <p key={time + what} class="row between muted">
                {what} <Time at={time} />
              </p>
            ))}
          </section>
        </>
      )}
    </>
  );
}

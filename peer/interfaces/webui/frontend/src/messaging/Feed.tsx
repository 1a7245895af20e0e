import { FilePen, FileText, Flag, ListTodo, Megaphone, Paperclip, Radio, StickyNote, Terminal } from "lucide-preact";
import { useState } from "preact/hooks";
import type { Given, Result } from "../api/client";
import { useQuery } from "../api/query";
import { capital } from "../format";
import { Agent, Badge, Button, Chip, Empty, Facts, Failed, Time } from "../parts/bits";
import { Markdown } from "../parts/Markdown";
import { change, href, route } from "../route";
import type { Scope } from "./scope";

type Kind = NonNullable<Given<"line">["kind"]>[number];
type Event = Result<"line">["events"][number];

const PAGE = 60;
const PREVIEW = 1500;
const ICONS = {
  broadcast: Megaphone,
  task: ListTodo,
  note: StickyNote,
  asset: Paperclip,
  checkpoint: Flag,
  tool: Terminal,
};

function ToolRow({ event }: { event: Event }) {
  const [id, step] = event.id.split(":");
  const Icon = event.action === "edit" ? FilePen : event.action === "read" ? FileText : Terminal;
  return (
    <a class="event tool" href={href("search", { id, event: step })} title={`${event.project} on ${event.machine}`}>
      <Icon />
      <code class="clip grow">{event.text}</code>
      {!!event.exit && <Badge tone="bad">exit {event.exit}</Badge>}
      <span class="facts">
        {event.agent && <Agent name={event.agent} />}
        <Time at={event.time} />
      </span>
    </a>
  );
}

function EventRow({ event }: { event: Event }) {
  if (event.kind === "tool") return <ToolRow event={event} />;
  const Icon = ICONS[event.kind as Kind] ?? Radio;
  const text = event.kind === "asset" ? "" : event.text;
  return (
    <article class="event" data-kind={event.kind}>
      <span class="emblem" title={event.kind}>
        <Icon />
      </span>
      <div class="grow stack">
        <Facts of={event}>
          {event.to && <Badge tone="info">→ {event.to}</Badge>}
          {event.action && (
            <Badge>
              {event.kind} {event.action}
            </Badge>
          )}
          {event.suspect && <Badge tone="warn">from a revoked machine</Badge>}
        </Facts>
        {event.title && <strong>{event.title}</strong>}
        {text && text !== event.title && <Markdown text={text.slice(0, PREVIEW)} />}
        {text.length > PREVIEW && <a href={href("search", { id: event.id })}>Read the rest</a>}
      </div>
    </article>
  );
}

export function Feed({ scope: { project, workspace }, title }: { scope: Scope; title: string }) {
  const kinds = (route.value.params.kinds?.split(",") ?? []) as Kind[];
  const [limit, setLimit] = useState(PAGE);
  const { data, error } = useQuery("line", { project, workspace, kind: kinds, limit });
  const toggle = (kind: Kind) =>
    change({ kinds: (kinds.includes(kind) ? kinds.filter((one) => one !== kind) : [...kinds, kind]).join(",") });
  return (
    <>
      <header>
        <h1 class="clip">{title}</h1>
        <div class="chips">
          {(Object.keys(ICONS) as Kind[]).map((kind) => (
            <Chip key={kind} on={kinds.includes(kind)} label={`${capital(kind)}s`} onClick={() => toggle(kind)} />
          ))}
        </div>
      </header>
      {/* The box lays its one child out from the bottom, which keeps the latest in sight. */}
      <div class="events scrolls" role="log" aria-label="Feed">
        <Failed error={error} />
        {data?.events.length === 0 && (
          <Empty Icon={Radio} title="Nothing on the line yet">
            Write a broadcast below. Agents' tool calls, tasks and notes from every machine show here as they happen.
          </Empty>
        )}
        <div>
          {data?.events.length === limit && <Button label="Show earlier" onClick={() => setLimit(limit * 3)} />}
          {data?.events.map((event) => (
            <EventRow key={`${event.cursor} ${event.id}`} event={event} />
          ))}
        </div>
      </div>
    </>
  );
}

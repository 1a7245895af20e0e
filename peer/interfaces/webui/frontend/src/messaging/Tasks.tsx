import { ListTodo, Plus } from "lucide-preact";
import { useState } from "preact/hooks";
import { call, type Result } from "../api/client";
import { useQuery } from "../api/query";
import { capital } from "../format";
import { Badge, Button, Chip, Empty, Facts, Failed, type Tone } from "../parts/bits";
import { ask } from "../parts/dialog";
import { Markdown } from "../parts/Markdown";
import { Menu } from "../parts/Menu";
import { act } from "../parts/toast";
import { projectField, type Scope, within } from "./scope";

type Task = Result<"tasks show">;

const TONES: Partial<Record<Task["status"], Tone>> = { suggested: "info", active: "good", paused: "warn" };
const MOVES = { active: "Claim", paused: "Pause", completed: "Complete", suggested: "Offer again", closed: "Close" };

function add(scope: Scope) {
  ask({
    title: "New task",
    fields: { text: { label: "What is to be done", rows: 4 }, project: projectField(scope) },
    action: "Add",
    run: (values) => call("tasks add", values),
  });
}

function move({ id, holder }: Task, status: Task["status"]) {
  if (!holder?.agent) return act("tasks update", { id, status });
  ask({
    title: `${MOVES[status]} this task?`,
    text: `It is held by ${holder.agent} on ${holder.machine}.`,
    action: MOVES[status],
    run: () => call("tasks update", { id, status, force: true }),
  });
}

function edit({ id, title }: Task) {
  ask({
    title: "Edit the task",
    fields: { title: { label: "Title", value: title }, note: { label: "Add a note", rows: 3, optional: true } },
    action: "Save",
    run: (values) => call("tasks update", { id, ...values }),
  });
}

function TaskCard({ task }: { task: Task }) {
  const moves = (Object.keys(MOVES) as Task["status"][]).filter((status) => status !== task.status);
  return (
    <article class="card stack">
      <div class="row top">
        <strong class="grow">{task.title}</strong>
        <Badge tone={TONES[task.status]}>{task.status}</Badge>
        <Menu
          label={`Task ${task.title}`}
          items={[
            ...moves.map((status) => ({ label: MOVES[status], run: () => move(task, status) })),
            { label: "Edit or add a note…", run: () => edit(task) },
          ]}
        />
      </div>
      {task.text !== task.title && <Markdown text={task.text} />}
      {[...task.notes, ...task.results].map((one) => (
        <p key={one.time + one.text} class="remark lines">
          <strong>{capital(one.outcome ?? "note")}</strong> {one.text}
        </p>
      ))}
      <Facts of={{ ...task, ...task.holder, time: task.updated }}>
        {task.origin && <span>from {task.origin}</span>}
      </Facts>
    </article>
  );
}

export function Tasks({ scope }: { scope: Scope }) {
  const [all, setAll] = useState(false);
  const { data, error } = useQuery("tasks", { project: scope.project, all, limit: 300 });
  const tasks = within(scope, data?.tasks);
  return (
    <>
      <div class="row between">
        <Chip on={all} label="Ended ones too" onClick={() => setAll(!all)} />
        <Button Icon={Plus} label="New task" onClick={() => add(scope)} />
      </div>
      <Failed error={error} />
      {tasks?.length === 0 && (
        <Empty Icon={ListTodo} title="No open tasks">
          Add one, or broadcast to another project: that suggests a task there.
        </Empty>
      )}
      {tasks?.map((task) => (
        <TaskCard key={task.id} task={task} />
      ))}
    </>
  );
}

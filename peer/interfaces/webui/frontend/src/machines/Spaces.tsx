import { Plus } from "lucide-preact";
import { call, type Result } from "../api/client";
import { useQuery } from "../api/query";
import { Badge, IconButton } from "../parts/bits";
import { ask } from "../parts/dialog";
import { type Item, Menu } from "../parts/Menu";
import { act } from "../parts/toast";
import { showCode } from "./pairing";

type Space = Result<"space">["spaces"][number];
type Device = Result<"devices">["devices"][number];

const [STAY, SHARE] = ["Stay where they are", "Are given to every member too"];

function create() {
  ask({
    title: "New space",
    text: "A space shares chosen projects with teammates, and nothing else.",
    fields: { name: { label: "Name" } },
    action: "Create",
    done: "Created. Its menu adds projects and teammates.",
    run: (values) => call("space create", values),
  });
}

async function assign({ name, members }: Space) {
  const projects = (await act("ui choices", {}))?.projects;
  if (!projects) return;
  ask({
    title: `Put a project in ${name}`,
    text: `Its new sessions will reach ${members.map((one) => one.name).join(", ") || "no other machine"}.`,
    fields: {
      project: { label: "Project", options: projects },
      history: { label: "Its earlier sessions and notes", options: name === "local" ? [STAY] : [STAY, SHARE] },
    },
    action: "Assign",
    run: ({ project, history }) => call("space assign", { project, name, history: history === SHARE, yes: true }),
  });
}

function items(space: Space, devices: Device[]): Item[] {
  const { name, members, joined } = space;
  const shared = joined && !["personal", "local"].includes(name);
  const outside = devices.filter(({ device, revoked }) => !revoked && !members.some((one) => one.device === device));
  const add = () =>
    ask({
      title: `Add a machine to ${name}`,
      text: "It will be able to read everything in the space.",
      fields: { device: { label: "Machine", options: outside.map(({ device, name }) => [device, name]) } },
      action: "Add",
      run: ({ device }) => call("space invite", { name, device, yes: true }),
    });
  const leave = () =>
    ask({
      title: `Leave ${name}?`,
      text: "This machine gets nothing new from it, and keeps what it holds.",
      action: "Leave",
      danger: true,
      run: () => call("space leave", { name, yes: true }),
    });
  return [
    { label: "Put a project here…", run: () => assign(space) },
    ...space.projects.map((project) => ({
      label: `Take out ${project}`,
      run: () => act("space unassign", { project }),
    })),
    shared && { label: "Invite a teammate…", run: () => showCode(name) },
    shared && outside.length > 0 && { label: "Add a known machine…", run: add },
    shared && { label: "Leave…", danger: true, run: leave },
  ];
}

export function Spaces({ devices }: { devices: Device[] }) {
  const spaces = useQuery("space", {}).data?.spaces;
  return (
    <>
      <div class="row between">
        <h2 class="heading">Spaces</h2>
        <IconButton Icon={Plus} label="New space" onClick={create} />
      </div>
      {spaces?.map((space) => (
        <article key={space.id + space.name} class="card stack" aria-label={`Space ${space.name}`}>
          <div class="row">
            <strong class="clip grow">{space.name}</strong>
            {space.joined ? <Menu label={`Change ${space.name}`} items={items(space, devices)} /> : <Badge>left</Badge>}
          </div>
          <dl class="details">
            <dt>Machines</dt>
            <dd>{space.members.map(({ name }) => name).join(", ") || "only this one"}</dd>
            <dt>Projects</dt>
            <dd>{space.projects.join(", ") || (space.name === "personal" ? "all others" : "none")}</dd>
          </dl>
        </article>
      ))}
    </>
  );
}

import { FolderGit2, Layers, Radio } from "lucide-preact";
import { call } from "../api/client";
import type { Project } from "../api/projects";
import { useQuery } from "../api/query";
import { counted } from "../format";
import { ask } from "../parts/dialog";
import { type Item, Menu } from "../parts/Menu";
import { go, href } from "../route";
import type { Scope } from "./scope";

/** Makes an item that asks for one value, and passes it on. */
function asking(
  label: string,
  field: Parameters<typeof ask>[0]["fields"] & object,
  run: (value: string) => Promise<unknown>,
) {
  const action = label.split(" ")[0];
  return {
    label: `${label}…`,
    run: () => ask({ title: label, fields: field, action, run: ({ value }) => run(value) }),
  };
}

function deleting(name: string, text: string, run: () => Promise<unknown>): Item {
  const question = { title: `Delete ${name}?`, text, action: "Delete", danger: true };
  return { label: "Delete…", danger: true, run: () => ask({ ...question, run: () => run().then(() => go("line")) }) };
}

function projectItems({ id: project, name, root, workspace, sessions }: Project, all: Project[], workspaces: string[]) {
  const others = all.filter((one) => one.id !== project).map((one): [string, string] => [one.id, one.label]);
  return [
    { label: "Open its map", run: () => go("map", { project }) },
    { label: "Search it", run: () => go("search", { project }) },
    asking("Rename", { value: { label: "Name", value: name } }, (name) => call("projects rename", { project, name })),
    asking("Change its folder", { value: { label: "Folder on this machine", value: root } }, (folder) =>
      call("projects root", { project, folder }),
    ),
    workspaces.length > 1 &&
      asking("Move to a workspace", { value: { label: "Workspace", value: workspace, options: workspaces } }, (to) =>
        call("projects move", { project, workspace: to }),
      ),
    others.length > 0 &&
      asking("Merge into another", { value: { label: "The project that stays", options: others } }, (into) =>
        call("projects merge", { project, into }).then(({ id }) => go("line", { project: id })),
      ),
    deleting(name, `It leaves this list. The memory keeps its ${counted(sessions, "session")}.`, () =>
      call("projects delete", { project }),
    ),
  ];
}

function workspaceItems(workspace: string, isDefault: boolean): Item[] {
  return [
    { label: "New project…", run: () => newProject([workspace]) },
    asking("Rename", { value: { label: "Name", value: workspace } }, (name) =>
      call("workspaces rename", { workspace, name }).then(({ name }) => go("line", { workspace: name })),
    ),
    !isDefault &&
      deleting(workspace, "Its projects go back to the default workspace, with all their memory.", () =>
        call("workspaces delete", { workspace }),
      ),
  ];
}

function newProject(workspaces: string[]) {
  ask({
    title: "New project",
    fields: {
      name: { label: "Name" },
      root: { label: "Folder on this machine", hint: "~/code/shop (optional)", optional: true },
      workspace: { label: "Workspace", options: workspaces },
    },
    action: "Create",
    run: (values) => call("projects create", values).then(({ id }) => go("line", { project: id })),
  });
}

export function Projects({ scope }: { scope: Scope }) {
  const workspaces = useQuery("workspaces", {}).data?.workspaces.map(({ name }) => name) ?? [];
  const creating = [
    { label: "New project…", run: () => newProject(workspaces) },
    asking("Create a workspace", { value: { label: "Name" } }, (name) => call("workspaces create", { name })),
  ];
  const byName = scope.projects.toSorted((one, other) => one.name.localeCompare(other.name));
  return (
    <nav aria-label="Projects">
      <div class="place" aria-current={!scope.project && !scope.workspace}>
        <a href={href("line")}>
          <Radio /> Everything
        </a>
        <Menu label="Create" items={creating} />
      </div>
      {workspaces.map((workspace, index) => (
        <div key={workspace} class="workspace">
          <div class="place" aria-current={workspace === scope.workspace}>
            <a href={href("line", { workspace })}>
              <Layers /> <strong class="clip">{workspace}</strong>
            </a>
            <Menu label={`Workspace ${workspace}`} items={workspaceItems(workspace, index === 0)} />
          </div>
          {byName
            .filter((one) => one.workspace === workspace)
            .map((one) => (
              <div key={one.id} class="place inner" aria-current={one.id === scope.project}>
                <a href={href("line", { project: one.id })} title={one.root ?? one.remotes[0]}>
                  <FolderGit2 /> <span class="clip">{one.label}</span>
                </a>
                <Menu label={`Project ${one.label}`} items={projectItems(one, byName, workspaces)} />
              </div>
            ))}
        </div>
      ))}
    </nav>
  );
}

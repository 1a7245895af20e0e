import type { Project } from "../api/projects";

/** The part of the line that is shown: a project, a workspace, or all of it. */
export interface Scope {
  project?: string;
  workspace?: string;
  projects: Project[];
}

/** Tasks, notes and agents are listed by project or all together, so a workspace's are picked out here. */
export function within<T extends { project: string | null }>(scope: Scope, items?: T[]): T[] | undefined {
  const names = scope.projects.filter((one) => one.workspace === scope.workspace).map((one) => one.name);
  return scope.workspace ? items?.filter((item) => names.includes(item.project ?? "")) : items;
}

export function projectField({ project, workspace, projects }: Scope) {
  const choices = projects.filter((one) => !workspace || one.workspace === workspace);
  const options = choices.map(({ id, label }): [string, string] => [id, label]);
  if (!workspace) options.unshift(["", "No project"]);
  return { label: "Project", value: project, optional: true, options };
}

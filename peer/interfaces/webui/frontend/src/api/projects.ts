import { embedded } from "../route";
import type { Result } from "./client";
import { useQuery } from "./query";

export type Project = Result<"projects">["projects"][number] & { label: string };

/** The projects, the latest first, each with a label that tells it from another of the same name. */
export function useProjects(): Project[] | undefined {
  const given = embedded ? null : {}; // an embedded map may know only its own
  const labels = new Map(useQuery("ui choices", given).data?.projects);
  return useQuery("projects", given).data?.projects.map((one) => ({ ...one, label: labels.get(one.id) ?? one.name }));
}

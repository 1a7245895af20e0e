import { useQuery } from "../api/query";
import { capital } from "../format";
import { type Option, Picker } from "../parts/bits";
import { change, route } from "../route";

export const PERIODS: Option[] = [
  ["1d", "Last day"],
  ["7d", "Last week"],
  ["30d", "Last month"],
  ["365d", "Last year"],
];

/** A picker for one parameter of the address. */
export function Filter({ name, any, options }: { name: string; any: string; options?: Option[] }) {
  const value = route.value.params[name];
  return <Picker label={capital(name)} {...{ any, value, options }} onPick={(picked) => change({ [name]: picked })} />;
}

export function ProjectFilter({ any }: { any: string }) {
  const projects = useQuery("ui choices", {}).data?.projects;
  return <Filter name="project" any={any} options={projects} />;
}

export function Filters() {
  const choices = useQuery("ui choices", {}).data;
  return (
    <div class="chips">
      <Filter name="project" any="Project" options={choices?.projects} />
      <Filter name="agent" any="Agent" options={choices?.agents} />
      <Filter name="machine" any="Machine" options={choices?.machines} />
      <Filter name="since" any="Time" options={PERIODS} />
      {route.value.params.q && (
        <Filter name="kind" any="Kind" options={choices && [...choices.kinds, ...choices.parts]} />
      )}
    </div>
  );
}

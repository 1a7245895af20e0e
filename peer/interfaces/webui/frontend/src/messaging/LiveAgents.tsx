import { useQuery } from "../api/query";
import { Facts } from "../parts/bits";
import { href } from "../route";
import { type Scope, within } from "./scope";

export function LiveAgents({ scope }: { scope: Scope }) {
  const agents = within(scope, useQuery("who", { project: scope.project }, { everyMs: 10_000 }).data?.agents);
  return (
    <section aria-label="At work now">
      <h2 class="heading">At work now</h2>
      {agents?.length === 0 && <p class="muted aside">Start an agent on any of your machines, and it shows here.</p>}
      {agents?.map((one) => (
        <a key={one.session} class="live-agent" href={one.title ? href("search", { id: one.session }) : undefined}>
          <span class="row">
            <i class="dot pulse" /> <span class="clip">{one.title || "Connected"}</span>
          </span>
          <Facts of={one} />
        </a>
      ))}
    </section>
  );
}

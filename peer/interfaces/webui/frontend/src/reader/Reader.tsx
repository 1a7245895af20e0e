import { ArrowLeft, BookmarkPlus, GitBranch, Play, Star } from "lucide-preact";
import { useState } from "preact/hooks";
import type { Origin } from "../api/shapes";
import { capital } from "../format";
import { Badge, Button, Chip, copy, Fact, Facts, Failed, IconButton } from "../parts/bits";
import { useKeys } from "../parts/keys";
import { Menu } from "../parts/Menu";
import { change } from "../route";
import { forget, promote, resume, save } from "./actions";
import { SaveBox } from "./SaveBox";
import { Steps } from "./Steps";
import { useReading } from "./useReading";

const DIALOGUE = ["prompt", "reply"];

function Actions({ origin, project, onClose }: { origin: Origin; project: string | null; onClose: () => void }) {
  const session = origin.kind === "session";
  const judged = session || origin.kind === "note";
  useKeys({
    p: () => judged && promote(origin),
    s: () => session && save(origin.id, project),
    c: () => session && resume(origin),
  });
  return (
    <>
      {session && <Button Icon={Play} label="Resume" onClick={() => resume(origin)} />}
      {judged && <Button Icon={Star} label="Promote" onClick={() => promote(origin)} />}
      {session && <Button Icon={BookmarkPlus} label="Save" onClick={() => save(origin.id, project)} />}
      <Menu
        label="More actions"
        items={[
          { label: "Copy the id", run: () => copy(origin.id) },
          !!origin.parent && {
            label: "Open its parent session",
            run: () => change({ id: origin.parent, event: null }),
          },
          { label: "Forget…", danger: true, run: () => forget(origin, onClose) },
        ]}
      />
    </>
  );
}

interface Props {
  id: string;
  event?: string;
  words?: string[];
  passage?: string;
  onClose: () => void;
}

export default function Reader({ id, event, words, passage, onClose }: Props) {
  const { reading, error } = useReading(id);
  const [dialogue, setDialogue] = useState(false);
  if (!reading) {
    return (
      <section class="reader">
        <Failed error={error} action={<Button label="Back" onClick={onClose} />} />
      </section>
    );
  }
  const { origin, project, running, steps } = reading;
  const shown = dialogue ? steps.filter((step) => DIALOGUE.includes(step.kind)) : steps;
  return (
    <section class="reader" aria-label="Reader">
      <header>
        <div class="row">
          <IconButton Icon={ArrowLeft} label="Back to the results" onClick={onClose} />
          <h1 class="clip grow" title={origin.title}>
            {origin.title || capital(origin.kind)}
          </h1>
          {running && <Badge tone="good">running</Badge>}
        </div>
        <div class="row wraps">
          <Facts of={origin}>
            <Fact Icon={GitBranch}>{origin.branch}</Fact>
          </Facts>
          <div class="row wraps end">
            {origin.kind === "session" && (
              <Chip on={dialogue} label="Dialogue" onClick={() => setDialogue(!dialogue)} />
            )}
            <Actions {...{ origin, project, onClose }} />
          </div>
        </div>
        {origin.marks.map((mark) => (
          <p key={mark} class="caution">
            {mark}
          </p>
        ))}
      </header>
      <Steps key={dialogue} steps={shown} at={event} {...{ words, passage, running }} agent={origin.agent} />
      {running && project && <SaveBox session={origin.id} project={project} />}
    </section>
  );
}

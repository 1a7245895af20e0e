import { SendHorizontal } from "lucide-preact";
import { useRef, useState } from "preact/hooks";
import { type Option, Picker } from "../parts/bits";
import { submitOnCtrlEnter, useKeys } from "../parts/keys";
import { act } from "../parts/toast";
import type { Scope } from "./scope";

export function Composer({ scope }: { scope: Scope }) {
  const [text, setText] = useState("");
  const [picked, setPicked] = useState(scope.project ?? "");
  const [to, setTo] = useState("");
  const box = useRef<HTMLTextAreaElement>(null);
  // Sending twice, by a double click or after a lost answer, makes one message.
  const draft = useRef(crypto.randomUUID());
  useKeys({ b: () => box.current?.focus() });

  const speakers = scope.projects.filter((one) => !scope.workspace || one.workspace === scope.workspace);
  const project = picked || (scope.workspace && speakers[0]?.id) || "";
  const targets = scope.projects.filter((one) => one.id !== project);

  async function send(event: SubmitEvent) {
    event.preventDefault();
    if (!text.trim() || !(await act("broadcast", { text, project, to, key: draft.current }))) return;
    setText((now) => (now === text ? "" : now));
    setTo("");
  }

  function typed(event: InputEvent) {
    draft.current = crypto.randomUUID();
    setText((event.currentTarget as HTMLTextAreaElement).value);
  }

  return (
    <form class="composer" onSubmit={send} onKeyDown={submitOnCtrlEnter}>
      <textarea
        ref={box}
        aria-label="Broadcast"
        placeholder="Tell the agents, on every machine…"
        rows={2}
        value={text}
        onInput={typed}
      />
      <div class="row wraps">
        <Picker
          label="From"
          any={scope.workspace ? undefined : "To every project"}
          value={project}
          options={speakers.map(({ id, label }): Option => [id, `In ${label}`])}
          onPick={setPicked}
        />
        <Picker
          label="To"
          any="No task"
          value={to}
          options={targets.map(({ id, label }): Option => [id, `As a task for ${label}`])}
          onPick={setTo}
        />
        <button type="submit" class="button primary end" disabled={!text.trim()}>
          <SendHorizontal /> Send
        </button>
      </div>
    </form>
  );
}

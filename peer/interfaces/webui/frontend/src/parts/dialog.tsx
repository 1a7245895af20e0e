/** Modal dialogs, and the forms that most of them are. */
import { signal } from "@preact/signals";
import { X } from "lucide-preact";
import type { ComponentChildren, FunctionComponent } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { classes } from "../format";
import { Button, IconButton, type Option, Options, Said } from "./bits";
import { submitOnCtrlEnter } from "./keys";
import { attempt, explained } from "./toast";

const current = signal<FunctionComponent | null>(null);

export function open(dialog: FunctionComponent) {
  current.value = dialog;
}

export function close() {
  current.value = null;
}

export function Dialogs() {
  const Current = current.value;
  return Current && <Current />;
}

export function Dialog({ title, children }: { title: string; children: ComponentChildren }) {
  const [box, id] = [useRef<HTMLDialogElement>(null), useId()];
  useLayoutEffect(() => {
    const [dialog, opener] = [box.current, document.activeElement as HTMLElement | null];
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>("input, textarea, select, .buttons button, .copyable button")?.focus();
    return () => void queueMicrotask(() => opener?.focus());
  }, []);
  return (
    <dialog ref={box} aria-labelledby={id} onCancel={close}>
      <header>
        <h2 id={id}>{title}</h2>
        <IconButton Icon={X} label="Close" onClick={close} />
      </header>
      {children}
    </dialog>
  );
}

export interface Field {
  label: string;
  value?: string | null;
  hint?: string;
  optional?: boolean;
  rows?: number;
  options?: Option[];
}

interface Question<K extends string> {
  title: string;
  text?: string;
  fields?: Record<K, Field>;
  action: string;
  danger?: boolean;
  done?: string;
  run: (values: Record<K, string>) => Promise<unknown>;
}

function Input({ name, field }: { name: string; field: Field }) {
  const [value, setValue] = useState(field.value ?? undefined);
  const shared = {
    name,
    id: `field-${name}`,
    value,
    required: !field.optional,
    onInput: (event: Event) => setValue((event.currentTarget as HTMLInputElement).value),
  };
  return (
    <div class="field">
      <label for={shared.id}>{field.label}</label>
      {field.options ? (
        <select {...shared}>
          <Options options={field.options} />
        </select>
      ) : field.rows ? (
        <textarea {...shared} rows={field.rows} placeholder={field.hint} />
      ) : (
        <input {...shared} placeholder={field.hint} autocomplete="off" />
      )}
    </div>
  );
}

/** Asks for some values, or only for a yes. A refusal is shown in the form, which keeps what was typed. */
export function ask<K extends string>({ title, text, fields, action, danger, done, run }: Question<K>) {
  open(function Form() {
    const [{ busy, problem }, setState] = useState({ busy: false, problem: "" });

    async function submit(event: SubmitEvent) {
      event.preventDefault();
      if (busy) return;
      const values = Object.fromEntries(new FormData(event.currentTarget as HTMLFormElement));
      setState({ busy: true, problem: "" });
      try {
        const result = await run(values as Record<K, string>);
        if (current.value === Form) close();
        attempt(Promise.resolve(result), done);
      } catch (error) {
        if (current.value === Form) setState({ busy: false, problem: explained(error) });
        else attempt(Promise.reject(error));
      }
    }

    return (
      <Dialog title={title}>
        <form onSubmit={submit} onKeyDown={submitOnCtrlEnter}>
          {text && <p class="muted lines">{text}</p>}
          {Object.entries<Field>(fields ?? {}).map(([name, field]) => (
            <Input key={name} name={name} field={field} />
          ))}
          {problem && (
            <p class="problem" role="alert">
              <Said text={problem} />
            </p>
          )}
          <div class="buttons">
            <Button label="Cancel" onClick={close} />
            <button type="submit" class={classes("button", danger ? "danger" : "primary")} aria-busy={busy}>
              {action}
            </button>
          </div>
        </form>
      </Dialog>
    );
  });
}

import { signal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import { call, type Failure, type Given, type Name } from "../api/client";
import { announce } from "../api/connection";
import { classes } from "../format";
import { Said } from "./bits";

const shown = signal<{ text: string; bad: boolean; undo?: () => unknown } | null>(null);
let timer = 0;

export function toast(text: string, { bad = false, undo }: { bad?: boolean; undo?: () => unknown } = {}) {
  shown.value = { text, bad, undo };
  clearTimeout(timer);
  timer = setTimeout(dismiss, bad || undo ? 8000 : 3000);
}

function dismiss() {
  shown.value = null;
}

export const explained = (error: unknown) => `${(error as Failure).message} ${(error as Failure).hint ?? ""}`.trim();

/** Reports how some work went, and brings every view up to date. Gives nothing if it failed. */
export async function attempt<T>(work: Promise<T>, done?: string): Promise<T | undefined> {
  try {
    const result = await work;
    const notice = done ?? (result as { notice?: string } | undefined)?.notice;
    if (notice) toast(notice);
    announce();
    return result;
  } catch (error) {
    toast(explained(error), { bad: true });
  }
}

export const act = <N extends Name>(name: N, given: Given<N>, done?: string) => attempt(call(name, given), done);

export function Toasts() {
  const [current, box] = [shown.value, useRef<HTMLDivElement>(null)];
  // Shown anew each time, which puts it above an open dialog.
  useLayoutEffect(() => {
    box.current?.togglePopover(false);
    box.current?.togglePopover(!!current);
  }, [current]);
  return (
    <div ref={box} popover="manual" role="status" class={classes("toast", current?.bad && "bad")}>
      {current && <Said text={current.text} />}
      {current?.undo && (
        <button type="button" onClick={current.undo}>
          Undo
        </button>
      )}
    </div>
  );
}

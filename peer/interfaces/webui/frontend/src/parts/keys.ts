import { useLayoutEffect } from "preact/hooks";

/** Binds single keys, wherever the person is not typing or answering a dialog. */
export function useKeys(bindings: Record<string, (() => unknown) | undefined>) {
  useLayoutEffect(() => {
    function pressed(event: KeyboardEvent) {
      const target = event.target as HTMLElement;
      if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
      if (document.querySelector("dialog[open], .menu:popover-open")) return;
      if (target.matches("input:not([type=checkbox]), textarea, select")) {
        if (event.key === "Escape") target.blur();
      } else if (bindings[event.key]) {
        event.preventDefault();
        bindings[event.key]?.();
      }
    }
    addEventListener("keydown", pressed);
    return () => removeEventListener("keydown", pressed);
  });
}

export function submitOnCtrlEnter(event: KeyboardEvent) {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey))
    (event.currentTarget as HTMLFormElement).requestSubmit();
}

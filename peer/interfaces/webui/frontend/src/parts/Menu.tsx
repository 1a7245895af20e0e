import { Ellipsis } from "lucide-preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { classes } from "../format";

export type Item = { label: string; run: () => unknown; danger?: boolean } | false;
const MARGIN = 8;

function List({ items, anchor, onClose }: { items: Item[]; anchor: HTMLElement; onClose: () => void }) {
  const box = useRef<HTMLDivElement>(null);

  useLayoutEffect(() => {
    const [list, at] = [box.current as HTMLDivElement, anchor.getBoundingClientRect()];
    list.showPopover();
    list.style.left = `${Math.max(MARGIN, Math.min(at.left, innerWidth - list.offsetWidth - MARGIN))}px`;
    list.style.top = `${Math.max(MARGIN, Math.min(at.bottom + 4, innerHeight - list.offsetHeight - MARGIN))}px`;
    list.querySelector("button")?.focus();
  }, [anchor]);

  function move(event: KeyboardEvent) {
    const buttons = [...(box.current?.querySelectorAll("button") ?? [])];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    buttons.at((buttons.indexOf(event.target as HTMLButtonElement) + step) % buttons.length)?.focus();
  }

  return (
    <div
      ref={box}
      class="menu nopan nowheel"
      role="menu"
      popover="auto"
      onKeyDown={move}
      onToggle={(event) => event.newState === "closed" && onClose()}
    >
      {items.map(
        (item) =>
          item && (
            <button
              key={item.label}
              type="button"
              role="menuitem"
              class={classes(item.danger && "danger")}
              onClick={() => {
                box.current?.hidePopover();
                item.run();
              }}
            >
              {item.label}
            </button>
          ),
      )}
    </div>
  );
}

export function Menu({ label, items }: { label: string; items: Item[] }) {
  const [anchor, setAnchor] = useState<HTMLElement | null>(null);
  return (
    <>
      <button
        type="button"
        class="icon more"
        aria-label={label}
        aria-haspopup="menu"
        aria-expanded={!!anchor}
        onClick={(event) => setAnchor(event.currentTarget)}
      >
        <Ellipsis />
      </button>
      {anchor && <List items={items} anchor={anchor} onClose={() => setAnchor(null)} />}
    </>
  );
}

import type { RefObject } from "preact";
import { useLayoutEffect } from "preact/hooks";

/** Marks words in an element without changing it, in the browsers that can. */
export function useMarks(box: RefObject<HTMLElement | null>, words?: string[]) {
  useLayoutEffect(() => {
    if (!box.current || !words?.length || !CSS.highlights) return;
    const marks = CSS.highlights.get("found") ?? new Highlight();
    CSS.highlights.set("found", marks);
    const pattern = new RegExp(words.map((word) => word.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")).join("|"), "gi");
    const [texts, ranges] = [document.createTreeWalker(box.current, NodeFilter.SHOW_TEXT), [] as StaticRange[]];
    for (let node = texts.nextNode(); node; node = texts.nextNode()) {
      for (const { index, 0: word } of node.textContent?.matchAll(pattern) ?? []) {
        const ends = { startOffset: index, endOffset: index + word.length };
        ranges.push(new StaticRange({ startContainer: node, endContainer: node, ...ends }));
      }
    }
    for (const range of ranges) marks.add(range);
    return () => {
      for (const range of ranges) marks.delete(range);
    };
  });
}

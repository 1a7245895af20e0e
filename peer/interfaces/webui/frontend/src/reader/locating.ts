const SHORTEST_LINE = 12; // letters; a shorter line could stand anywhere

/** Markdown's signs and numbers are not in the rendered text, so only letters are compared. */
const lettersOf = (text: string) => text.replace(/\P{L}/gu, "");

/** Returns how many pixels below the top of a rendered message one of its passages begins, or 0 if it is not found. */
export function depthOf(passage: string, message: HTMLElement): number {
  const walker = document.createTreeWalker(message, NodeFilter.SHOW_TEXT);
  const texts: { node: Node; start: number }[] = [];
  let letters = "";
  for (let node = walker.nextNode(); node; node = walker.nextNode()) {
    texts.push({ node, start: letters.length });
    letters += lettersOf(node.textContent ?? "");
  }
  // A link's address or a code block's language is not rendered either, so the first line may be missing.
  const lines = passage.split("\n").map(lettersOf);
  const line = [lines.join(""), ...lines].find((one) => one.length >= SHORTEST_LINE && letters.includes(one));
  if (!line) return 0;
  const at = letters.indexOf(line);
  const text = texts.findLast(({ start }) => start <= at);
  if (!text) return 0;
  const letter = [...(text.node.textContent ?? "").matchAll(/\p{L}/gu)][at - text.start];
  const range = new Range();
  range.selectNodeContents(text.node);
  if (letter) range.setStart(text.node, letter.index);
  return Math.round(range.getBoundingClientRect().top - message.getBoundingClientRect().top);
}

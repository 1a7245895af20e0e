/** Text with some ranges marked. The peer counts characters, where JavaScript's strings count UTF-16 units. */
export function Highlighted({ text, ranges }: { text: string; ranges: [number, number][] }) {
  const letters = [...text];
  const cuts = [0, ...ranges.flat(), letters.length];
  const parts = cuts.slice(1).map((end, index) => letters.slice(cuts[index], end).join(""));
  return <>{parts.map((part, index) => (index % 2 ? <mark key={cuts[index]}>{part}</mark> : part))}</>;
}

const UNITS = [
  ["y", 365 * 86_400],
  ["mo", 30 * 86_400],
  ["d", 86_400],
  ["h", 3600],
  ["m", 60],
] as const;

export function ago(time: string, now: number): string {
  const seconds = (now - Date.parse(time)) / 1000;
  const unit = UNITS.find(([, size]) => seconds >= size);
  return unit ? `${Math.floor(seconds / unit[1])}${unit[0]} ago` : "just now";
}

export const number = (value: number) => value.toLocaleString("en");
export const compact = (value: number) => value.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });
export const counted = (count: number, noun: string) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const bytes = (size: number) => (size < 1000 ? `${size} B` : `${compact(size).replace(/\D$/, " $&")}B`);
export const capital = (text: string) => text.charAt(0).toUpperCase() + text.slice(1).replaceAll("_", " ");
export const classes = (...names: unknown[]) => names.filter((name) => typeof name === "string").join(" ");

// Remembered text only ever becomes text nodes.
const PAGE = 100, BEFORE = 50, SNIPPET = 170, MAX_MARKS = 200;
const [query, count, hits, reader] = ["query", "count", "hits", "reader"].map((id) => document.getElementById(id));
const filters = [...document.querySelectorAll("select")];
const memories = [...document.querySelectorAll("script[type]")].map((data) => {
  data.remove();
  return JSON.parse(data.textContent);
});
memories.sort((one, other) => other.time.localeCompare(one.time));

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function terms() {
  const words = [...query.value.matchAll(/"([^"]+)"|[^\s"]+/g)].map((found) => found[1] ?? found[0]);
  return words.map((word) => new RegExp(word.replace(/[.*+?^${}()|[\]\\]/g, "\\$&"), "i"));
}

function marked(text, wanted) {
  if (!wanted.length) return [text];
  const parts = [];
  let done = 0;
  for (const found of text.matchAll(new RegExp(wanted.map((term) => term.source).join("|"), "gi"))) {
    parts.push(text.slice(done, found.index), element("mark", "", found[0]));
    done = found.index + found[0].length;
    if (parts.length > 2 * MAX_MARKS) break;
  }
  return [...parts, text.slice(done)];
}

function facts(memory) {
  const day = memory.time && new Date(memory.time).toLocaleDateString(undefined, { dateStyle: "medium" });
  const kind = memory.kind !== "session" && memory.kind;
  return [kind, ...memory.marks, memory.agent, memory.project, memory.machine, day].filter(Boolean).join(" · ");
}

function snippet(memory, wanted) {
  const text = wanted.length && memory.events.find(([, text]) => wanted[0].test(text))?.[1];
  if (!text) return "";
  const start = Math.max(text.search(wanted[0]) - BEFORE, 0);
  const quoted = (start ? "…" : "") + text.slice(start, start + SNIPPET) + (text.length > start + SNIPPET ? "…" : "");
  return element("span", "snippet", ...marked(quoted, wanted));
}

function read(memory, button) {
  const wanted = terms();
  hits.querySelector("[aria-current]")?.removeAttribute("aria-current");
  button.setAttribute("aria-current", "true");
  reader.replaceChildren(element("h2", "", memory.title), element("p", "faint", `${facts(memory)} · ${memory.id}`));
  for (const [kind, text] of memory.events) reader.append(element("div", kind, ...marked(text, wanted)));
  reader.scrollTop = 0;
  reader.querySelector("mark")?.scrollIntoView({ block: "center" });
}

function list(found, wanted) {
  for (const memory of found.slice(0, PAGE)) {
    const title = element("b", "cut", ...marked(memory.title, wanted));
    const button = element("button", "hit", title, element("span", "faint cut", facts(memory)), snippet(memory, wanted));
    button.onclick = () => read(memory, button);
    hits.append(button);
  }
  if (found.length > PAGE) {
    const more = hits.appendChild(element("button", "faint", "Show more"));
    more.onclick = () => (more.remove(), list(found.slice(PAGE), wanted));
  }
}

function search() {
  const wanted = terms();
  const holds = (memory, term) => term.test(memory.title) || memory.events.some(([, text]) => term.test(text));
  const found = memories.filter(
    (memory) =>
      filters.every(({ name, value }) => !value || memory[name] === value) &&
      wanted.every((term) => holds(memory, term)),
  );
  const figures = `${found.length.toLocaleString()} of ${memories.length.toLocaleString()}`;
  count.textContent = found.length ? figures : memories.length ? "Nothing matches." : "Nothing is remembered yet.";
  hits.replaceChildren();
  hits.scrollTop = 0;
  list(found, wanted);
}

for (const filter of filters) {
  const values = new Set(memories.map((memory) => memory[filter.name]).filter(Boolean));
  for (const value of [...values].sort()) filter.add(new Option(value, value));
}
document.addEventListener("input", search);
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== query) {
    event.preventDefault();
    query.select();
  } else if (/^Arrow(Down|Up)$/.test(event.key) && !event.target.closest("select, main")) {
    event.preventDefault();
    const current = hits.querySelector("[aria-current]");
    const next = !current ? hits.firstChild : event.key === "ArrowDown" ? current.nextSibling : current.previousSibling;
    next?.scrollIntoView({ block: "nearest" });
    next?.click();
  }
});
search();

/** The only place where the page sets HTML. Both libraries escape all the text that they are given. */
import hljs from "highlight.js/lib/core";
import bash from "highlight.js/lib/languages/bash";
import c from "highlight.js/lib/languages/c";
import diff from "highlight.js/lib/languages/diff";
import go from "highlight.js/lib/languages/go";
import ini from "highlight.js/lib/languages/ini";
import java from "highlight.js/lib/languages/java";
import json from "highlight.js/lib/languages/json";
import python from "highlight.js/lib/languages/python";
import rust from "highlight.js/lib/languages/rust";
import sql from "highlight.js/lib/languages/sql";
import typescript from "highlight.js/lib/languages/typescript";
import yaml from "highlight.js/lib/languages/yaml";
import MarkdownIt from "markdown-it";
import { useMemo } from "preact/hooks";

const MAX_COLOURED = 10_000; // some grammars take quadratic time

for (const [name, grammar] of Object.entries({
  bash,
  c,
  diff,
  go,
  ini,
  java,
  json,
  python,
  rust,
  sql,
  typescript,
  yaml,
})) {
  hljs.registerLanguage(name, grammar);
}
hljs.registerAliases(["js", "jsx", "javascript"], { languageName: "typescript" });
hljs.registerAliases(["shell", "console"], { languageName: "bash" });

function highlight(code: string, language: string): string {
  return code.length <= MAX_COLOURED && hljs.getLanguage(language) ? hljs.highlight(code, { language }).value : "";
}

const markdown = new MarkdownIt({ html: false, breaks: true, highlight }).disable("image");
markdown.validateLink = (url) => /^https?:\/\//i.test(url);
markdown.renderer.rules.link_open = (tokens, index, options, _, renderer) => {
  const link = tokens[index];
  link.attrSet("title", link.attrGet("href") ?? ""); // the text may claim to lead elsewhere
  link.attrSet("target", "_blank");
  link.attrSet("rel", "noopener noreferrer");
  return renderer.renderToken(tokens, index, options);
};

export function Markdown({ text }: { text: string }) {
  const __html = useMemo(() => markdown.render(text), [text]);
  return <div class="markdown" dangerouslySetInnerHTML={{ __html }} />;
}

// Builds the page into the Python package. With --check, it fails if what is there differs from the source.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { build } from "esbuild";

const STATIC = "../static";

const { outputFiles, metafile } = await build({
  entryPoints: { page: "src/main.tsx" },
  outdir: STATIC,
  publicPath: "/static",
  assetNames: "[name]",
  alias: { react: "preact/compat", "react-dom": "preact/compat" },
  tsconfigRaw: { compilerOptions: { jsx: "react-jsx", jsxImportSource: "preact" } },
  loader: { ".woff2": "file" },
  format: "esm",
  target: ["chrome123", "firefox128", "safari17.5"],
  legalComments: "none",
  bundle: true,
  splitting: true,
  minify: true,
  metafile: true,
  write: false,
});

function licences() {
  const inputs = Object.values(metafile.outputs).flatMap((output) => Object.keys(output.inputs));
  const folders = new Set(inputs.flatMap((path) => path.match(/.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []));
  const notices = [...folders].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`));
    const file = readdirSync(folder).find((one) => /^licen[cs]e/i.test(one));
    return `${name} ${version}\n\n${file ? readFileSync(`${folder}/${file}`, "utf8").trim() : license}\n`;
  });
  return ["The page includes these libraries and fonts.\n", ...notices].join(`\n${"-".repeat(80)}\n\n`);
}

// Named in the document, these are fetched along with the script that imports them, and not after it.
const preloads = metafile.outputs[`${STATIC}/page.js`].imports
  .filter(({ kind }) => kind === "import-statement")
  .map(({ path }) => `<link rel="modulepreload" href="/static/${basename(path)}">`)
  .join("");

const files = new Map([
  ...outputFiles.map((file) => [basename(file.path), Buffer.from(file.contents)]),
  ...readdirSync("public").map((name) => [name, readFileSync(`public/${name}`)]),
  ["index.html", Buffer.from(readFileSync("src/index.html", "utf8").replace("<!-- preloads -->", preloads))],
  ["licences.txt", Buffer.from(licences())],
]);

if (process.argv.includes("--check")) {
  const there = readdirSync(STATIC);
  if (
    there.length !== files.size ||
    there.some((name) => !files.get(name)?.equals(readFileSync(`${STATIC}/${name}`)))
  ) {
    console.error("static/ does not match frontend/. Run `npm run build` in frontend/ and commit the result.");
    process.exit(1);
  }
} else {
  rmSync(STATIC, { recursive: true, force: true });
  mkdirSync(STATIC);
  for (const [name, contents] of files) writeFileSync(`${STATIC}/${name}`, contents);
}

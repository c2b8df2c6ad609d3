// Bundles the dashboard into one HTML page, and writes the page and its content security policy to
// the directory in process.argv[2]. jobfit replaces the page's {{data}} placeholder.
import { createHash } from "node:crypto";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { build } from "esbuild";

const { outputFiles } = await build({
  absWorkingDir: import.meta.dirname,
  entryPoints: ["src/main.tsx"],
  outdir: "out",
  write: false,
  bundle: true,
  minify: true,
  target: "es2022",
});
const getOutputText = (extension) => outputFiles.find((file) => file.path.endsWith(extension)).text;
const readText = (path) => readFile(new URL(path, import.meta.url), "utf8");
const formatCspHash = (text) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

const [script, style] = [getOutputText(".js"), getOutputText(".css")];
const policy =
  `default-src 'none'; script-src ${formatCspHash(script)}; style-src ${formatCspHash(style)}; ` +
  "img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'";
const licences = await Promise.all(
  ["preact", "uplot"].map(
    async (name) => `${name}: ${await readText(`node_modules/${name}/LICENSE`)}`,
  ),
);
const values = { script, style, policy, licences: licences.join("\n") };
const template = await readText("src/index.html");
const page = template.replace(/\{\{(\w+)\}\}/g, (placeholder, name) => values[name] ?? placeholder);

const outputDirectory = process.argv[2];
await mkdir(outputDirectory, { recursive: true });
await writeFile(`${outputDirectory}/page.html`, page);
await writeFile(`${outputDirectory}/content-security-policy.txt`, policy);

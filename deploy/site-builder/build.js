// Writes the static site: the page, the module, each story as the module plays it, and the manual.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { gzipSync } from "node:zlib";
import { buildSync } from "esbuild";
import { writeManual } from "./manual.js";

/** No inline script or style, and nothing from another host. */
const POLICY = "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; img-src 'self' data:; base-uri 'none'";

const [root = "", modulePath = "", out = ""] = process.argv.slice(2);
const web = join(root, "sim/web");

/** @param {string} path @param {string | Uint8Array} content */
function writePacked(path, content) {
  mkdirSync(dirname(join(out, path)), { recursive: true });
  writeFileSync(join(out, `${path}.gzipped`), gzipSync(content, { level: 9 }));
}

/** With gzip, which browsers could unpack themselves, it would be 60% larger. @param {Uint8Array} input */
function writeModule(input) {
  const flags = ["--check=crc32", "--lzma2=preset=9e,dict=16MiB,pb=0,lc=4"];
  writeFileSync(join(out, "tercet.wasm.xz"), execFileSync("xz", flags, { input, maxBuffer: input.length }));
}

function writePage() {
  cpSync(web, out, { recursive: true, filter: (path) => path === web || path.endsWith(".css") });
  buildSync({
    entryPoints: [join(web, "site/start.js"), join(web, "site/worker.js")],
    outdir: join(out, "site"),
    bundle: true,
    minify: true,
    format: "esm",
    nodePaths: [join(import.meta.dirname, "node_modules")],
  });
  const page = readFileSync(join(web, "index.html"), "utf8")
    .replace("<title>", `<meta http-equiv="Content-Security-Policy" content="${POLICY}">\n<title>`)
    .replace('src="main.js"', 'src="site/start.js"');
  writeFileSync(join(out, "index.html"), page);
}

/** A story then opens without the module, which is fetched only when the reader acts. @param {Uint8Array<ArrayBuffer>} bytes */
async function writeStories(bytes) {
  const { start } = await import(pathToFileURL(join(web, "site/module.js")).href);
  const answer = await start(await WebAssembly.compile(bytes));
  /** @param {string} route @param {object} body */
  const call = (route, body) => {
    const { ok, error } = JSON.parse(answer(JSON.stringify({ route, body })));
    if (error) throw new Error(error.message);
    return ok;
  };
  const catalogue = call("hello", {});
  writePacked("catalogue.json", JSON.stringify(catalogue));
  rmSync(join(out, "stories"), { recursive: true, force: true });
  for (const { name } of catalogue.scenarios) {
    const recording = call("recording", { scenario: name });
    if (!recording.passed) throw new Error(`${name} fails; tercet run ${name} should show why`);
    writePacked(`stories/${name}.json`, JSON.stringify(recording));
  }
}

const bytes = readFileSync(modulePath);
writePage();
writeModule(bytes);
writeManual(root, join(out, "manual"), POLICY);
await writeStories(bytes);

// Turns the README and docs/ into pages, whose links lead to each other.
import { copyFileSync, mkdirSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { basename, join, posix } from "node:path";
import { Marked } from "marked";

/** @param {string} text */
function escaped(text) {
  return text.replace(/[&"<>]/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** As GitHub makes them, since the docs' links are written for that. @param {string} heading */
function anchorOf(heading) {
  return heading
    .toLowerCase()
    .replace(/[^\p{L}\p{N} _-]/gu, "")
    .replaceAll(" ", "-");
}

/** @param {string} source From the repository's root. */
function publishedAs(source) {
  return source === "README.md" ? "index.html" : basename(source).replace(/\.md$/, ".html");
}

/** @param {string} markdown @param {(href: string) => string | null} resolve Null for a file that is not published. */
function render(markdown, resolve) {
  const marked = new Marked({
    renderer: {
      heading({ tokens, depth, text }) {
        return `<h${depth} id="${anchorOf(text)}">${this.parser.parseInline(tokens)}</h${depth}>\n`;
      },
      link({ href, tokens }) {
        const [target, text] = [resolve(href), this.parser.parseInline(tokens)];
        return target === null ? text : `<a href="${escaped(target)}">${text}</a>`;
      },
      image: ({ href, text }) => `<img src="${escaped(resolve(href) ?? "")}" alt="${escaped(text)}">`,
      html: ({ text }) => (text.startsWith("<!--") ? "" : escaped(text)),
    },
  });
  // What scrolls sideways must be within the keyboard's reach.
  return marked.parse(markdown, { async: false }).replace(/<(pre|table)>/g, '<$1 tabindex="0">');
}

/** @param {string} root @param {string} out @param {string} policy */
export function writeManual(root, out, policy) {
  mkdirSync(out, { recursive: true });
  copyFileSync(join(root, "deploy/site-builder/manual.css"), join(out, "manual.css"));
  const docs = readdirSync(join(root, "docs")).map((name) => `docs/${name}`);
  const sources = ["README.md", "CHANGELOG.md", ...docs];
  for (const source of sources) {
    if (!source.endsWith(".md")) {
      copyFileSync(join(root, source), join(out, publishedAs(source)));
      continue;
    }
    /** @param {string} href */
    const resolve = (href) => {
      if (/^(#|https?:)/.test(href)) return href;
      const [path = "", anchor] = href.split("#");
      const target = posix.join(posix.dirname(source), path);
      return sources.includes(target) ? publishedAs(target) + (anchor ? `#${anchor}` : "") : null;
    };
    const markdown = readFileSync(join(root, source), "utf8");
    const page = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<title>${escaped(/^# (.*)/.exec(markdown)?.[1] ?? source)}</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="manual.css">
<nav><a href="../">Playground</a> <a href="./">Manual</a></nav>
<main>
${render(markdown, resolve)}</main>
</html>
`;
    writeFileSync(join(out, publishedAs(source)), page);
  }
}

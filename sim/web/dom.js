// Builds and updates elements. Strings only ever become text nodes.

/** @typedef {Node | string | null | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<Omit<HTMLElementTagNameMap[Tag], "style">>} [properties] A string is the class.
 * @param {...Child} children
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  fill(element, ...children);
  return element;
}

/** @param {Element} element @param {...Child} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.filter((child) => child !== null && child !== false));
}

/** @param {string} id */
export function byId(id) {
  return typedById(id, HTMLElement);
}

/** @template {HTMLElement} T @param {string} id @param {new () => T} type */
export function typedById(id, type) {
  const element = document.getElementById(id);
  if (element instanceof type) return element;
  throw new Error(`The page has no #${id}.`);
}

/** Leaves equal text alone, which keeps a selection and spares a layout. @param {Node} node @param {string} text */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** @type {WeakMap<Element, string>} */
const drawn = new WeakMap();

/** Rebuilds an element only when its data has changed. @param {Element} element @param {unknown} data @param {() => Child[]} build */
export function redraw(element, data, build) {
  const now = JSON.stringify(data);
  if (drawn.get(element) === now) return;
  drawn.set(element, now);
  fill(element, ...build());
}

/** Follows the end of a log, unless the reader has scrolled up. @param {HTMLElement} log */
export function follower(log) {
  let following = true;
  let top = 0;
  let due = false;
  const follow = (force = false) => {
    following ||= force;
    if (!following || due) return;
    due = true;
    requestAnimationFrame(() => {
      due = false;
      log.scrollTop = log.scrollHeight;
      top = log.scrollTop;
    });
  };
  log.addEventListener("scroll", () => {
    if (log.scrollHeight - log.scrollTop - log.clientHeight < 8) following = true;
    else if (log.scrollTop < top && !due) following = false;
    top = log.scrollTop;
  });
  new ResizeObserver(() => follow()).observe(log);
  return follow;
}

/**
 * Keeps a log's items in step with a list of things, and follows its end.
 * @template Thing @param {HTMLElement} log @param {(thing: Thing) => HTMLElement} draw @returns {(things: Thing[]) => void}
 */
export function logOf(log, draw) {
  const follow = follower(log);
  /** @type {Map<Thing, HTMLElement>} */
  const items = new Map();
  return (things) => {
    const wanted = new Set(things);
    for (const [thing, element] of items) {
      if (wanted.has(thing)) continue;
      element.remove();
      items.delete(thing);
    }
    let next = log.firstElementChild;
    for (const thing of wanted) {
      if (items.has(thing)) next = next?.nextElementSibling ?? null;
      else {
        items.set(thing, log.insertBefore(draw(thing), next));
        follow();
      }
    }
  };
}

/** @param {string} name @param {Blob} content */
export function download(name, content) {
  const href = URL.createObjectURL(content);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const stillness = matchMedia("(prefers-reduced-motion: reduce)");

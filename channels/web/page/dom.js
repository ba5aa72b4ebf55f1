// Elements are made only here, and a string always becomes a text node.

/** @typedef {Node | string | false | undefined} Child */
/** @typedef {{tag?: string, text?: string, detail?: string, children?: Tree[]}} Tree */

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @param {string} name a tag and its classes, as "div.row.card"
 * @param {Record<string, string | number>} attributes @param {(Child | Child[])[]} children
 */
export function h(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const drawn = ["svg", "path", "rect", "line", "text", "title"].includes(tag);
  const element = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, String(value));
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

/** Shows parsed Markdown. @param {Tree} tree */
export const prose = (tree) => h("div.prose", {}, tree.tag === "div" ? tree.children?.map(branch) : branch(tree));

/** @param {Tree} tree @returns {Child} */
function branch({ tag, text, detail = "", children = [] }) {
  /** @type {Record<string, string>} */
  let attributes = {};
  if (!tag) return text;
  if (tag === "a" && /^https?:\/\//i.test(detail)) attributes = { href: detail, title: detail, target: "_blank", rel: "noopener noreferrer" };
  if (tag === "td" || tag === "th") attributes = { class: detail };
  const element = h(tag, attributes, text, children.map(branch));
  if (tag === "li") {
    const first = element.firstChild?.firstChild;
    const box = first instanceof Text && /^\[([ x])\] /i.exec(first.data);
    if (box) first.deleteData(0, box[0].length);
    element.setAttribute("data-marker", box ? (box[1] === " " ? "○" : "✓") : detail.replace(/^[-*]$/, "•"));
  }
  return element;
}

/**
 * Makes an element's children like some fresh ones, and keeps the focus, what is typed and what is
 * unfolded. An element with a data-key is only ever matched with its own.
 * @param {Element} parent @param {Node[]} fresh
 */
export function patch(parent, fresh) {
  const name = (/** @type {Node} */ node) => node.nodeName + (node instanceof Element ? `${node.getAttribute("class")} ${node.getAttribute("data-key")}` : "");
  /** @type {Record<string, ChildNode[]>} */
  const spare = Object.create(null);
  for (const old of parent.childNodes) (spare[name(old)] ??= []).push(old);
  const kept = fresh.map((node) => {
    const old = spare[name(node)]?.shift();
    if (!old) return node;
    if (old instanceof Element && node instanceof Element) {
      for (const { name, value } of node.attributes) if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
      patch(old, [...node.childNodes]);
    } else if (old.nodeValue !== node.nodeValue) old.nodeValue = node.nodeValue;
    return old;
  });
  for (const old of Object.values(spare).flat()) old.remove();
  let next = parent.firstChild;
  for (const node of kept) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

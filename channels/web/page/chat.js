// The conversation, and the field to write in.
import { byId, h, patch, prose } from "./dom.js";
import { button, when } from "./parts.js";

const draft = /** @type {HTMLTextAreaElement} */ (byId("draft"));
const scroll = byId("scroll"), lines = byId("lines");
/** @type {import("./dom.js").Tree[]} */
let progress = [];
let working = false, following = true;

/** @param {import("./daemon.js").Line} line */
function draw(line) {
  const note = [line.via && `on ${line.via}`, line.said && line.at && when(line.at)].filter(Boolean).join(" · ");
  return h(`article.line${line.said ? ".said" : ""}${line.failed ? ".failed" : ""}`, { "data-number": line.number, "aria-label": line.said ? "You" : "Chela" },
    line.body ? prose(line.body) : h("p", {}, line.text),
    line.buttons && h("div.row", {}, line.buttons.map((b, i) => button(b.label, b.command, i ? "" : "primary"))),
    note && h("small", {}, note, !!line.trace && [" · ", h("a", { href: `#traces/${line.trace}` }, "trace")]));
}

/** @param {import("./daemon.js").Frame} frame */
export function showFrame(frame) {
  while (Number(lines.firstElementChild?.getAttribute("data-number") ?? Infinity) < frame.first) lines.firstElementChild?.remove();
  lines.append(...frame.lines.map(draw));
  progress = frame.progress;
  showWork(working);
}

/** @param {boolean} now whether a message is unanswered */
export function showWork(now) {
  working = now;
  byId("stop").hidden = !working;
  patch(byId("progress"), [...progress.map(prose), ...working ? [h("small.working", {}, "Working")] : []]);
  follow();
}

/** Greys the buttons of what is decided. @param {{id: number}[]} pending */
export function showPending(pending) {
  for (const offered of lines.querySelectorAll("button")) {
    const id = /^\/(?:approve|deny) (\d+)/.exec(offered.dataset.say ?? "")?.[1];
    offered.disabled = !!id && !pending.some((item) => item.id === Number(id));
  }
}

/** Keeps the end in view, unless the person has scrolled away from it. */
export function follow() {
  if (following) scroll.scrollTop = scroll.scrollHeight;
}

function fit() {
  draft.style.height = "auto";
  draft.style.height = `${draft.scrollHeight}px`;
}

/** @param {(text: string) => Promise<boolean>} send */
export function compose(send) {
  let top = 0;
  scroll.addEventListener("scroll", () => {
    following = scroll.scrollHeight - scroll.scrollTop - scroll.clientHeight < 40 || following && scroll.scrollTop >= top;
    top = scroll.scrollTop;
  });
  new ResizeObserver(follow).observe(scroll);
  draft.addEventListener("input", fit);
  draft.addEventListener("keydown", (event) => {
    const composing = event.isComposing || event.keyCode === 229; // Safari ends the composition before its Enter
    if (event.key !== "Enter" || event.shiftKey || composing || matchMedia("(pointer: coarse)").matches) return;
    event.preventDefault();
    draft.form?.requestSubmit();
  });
  byId("composer").addEventListener("submit", async () => {
    const text = draft.value;
    if (!text.trim()) return;
    draft.value = "";
    following = true;
    fit();
    if (!await send(text)) draft.value = text + draft.value;
    fit();
  });
}

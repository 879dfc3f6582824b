// The line that says what the server is doing.

import { $ } from "./dom.js";
import { progress } from "./server.js";

// Of several tasks under way, the line tells of the first.
const TASKS = ["upload", "draft", "export", "prepare", "refine"];
const running = new Set();
let [reported, resting] = [{}, ""];

/** Shows `label`, and then the server's own reports, until `promise` settles. */
export async function during(task, label, promise) {
  const entry = { task, label };
  running.add(entry);
  delete reported[task];
  show();
  try {
    return await promise;
  } finally {
    running.delete(entry);
    show();
  }
}

export function rest(text) {
  resting = text;
  show();
}

function show() {
  const entries = TASKS.flatMap((task) => [...running].filter((x) => x.task === task));
  const states = entries.map(({ task, label }) => (reported[task]?.[0] ? reported[task] : [label]));
  // A task with no share of its own may be waiting for one that has, such as a download.
  const [label, share] = states.find(([, share]) => share != null) ?? states[0] ?? [];
  const [text, bar] = $("#status").children;
  const percent = share == null ? "" : ` ${Math.round(100 * share)}%`;
  text.textContent = label ? `${label}…${percent}` : resting;
  bar.hidden = !label;
  if (share == null) bar.removeAttribute("value");
  else bar.value = share;
}

setInterval(async () => {
  if (!running.size) return;
  reported = await progress().catch(() => ({}));
  show();
}, 400);

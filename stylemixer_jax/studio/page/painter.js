// Keeps the picture in step with the work: a draft at once, and then the refined one.

import { dismiss, element, notify } from "./dom.js";
import { request, Unreachable } from "./server.js";
import { during, rest } from "./status.js";
import { brush, files, indexOf, marks, work } from "./work.js";

// Refining waits for a pause, as the next pin would have to wait for it to stop.
const PAUSE_MILLISECONDS = 1000;
const RETRY_MILLISECONDS = 2000;
const KEPT_PICTURES = 40;
// Up to this many unused paintings are painted ahead of their first pin. Of more, only the brush.
const FEW_PAINTINGS = 4;

// By order, so that undo and redo need no painting.
const pictures = new Map();
// The order that the page is showing or working towards.
let wanted = { key: null, stop: new AbortController() };
let drafting = Promise.resolve();
let [show, prepared] = [null, null];

function orderFor(quality) {
  return {
    photo: work.photo,
    paintings: work.paintings.map(({ file, part }) => ({ file, part })),
    gestures: marks()
      .map(({ brush, ...mark }) => ({ ...mark, style: indexOf(brush) }))
      .filter(({ style }) => style !== null),
    options: {
      alpha: work.paintings.map(({ strength }) => strength),
      stroke_size: 2 ** work.strokes,
      clusters: work.regions || null,
      preserve_color: work.colors,
      seed: work.seed,
      ...(quality === "fine" && { quality }),
    },
  };
}

export const isPaintable = () => Boolean(work.photo && work.paintings.length);
export const onPicture = (listener) => (show = listener);

export function repaint() {
  const [fast, fine] = [orderFor("fast"), work.refine && orderFor("fine")];
  const key = JSON.stringify(fine || fast);
  if (key === wanted.key) return;
  wanted.stop.abort();
  const goal = (wanted = { key, fast, fine, stop: new AbortController() });
  dismiss("paint");
  rest("");
  if (!isPaintable()) return show(null);
  pursue(goal).catch((error) => {
    if (goal !== wanted) return;
    const retry = () => goal === wanted && ((wanted.key = null), repaint());
    notify("paint", error.message, { "Try again": retry });
    if (error instanceof Unreachable) setTimeout(retry, RETRY_MILLISECONDS);
    else goal.fine = null;
  });
}

async function pursue(goal) {
  const { fast, fine, stop: { signal } } = goal;
  if (!(fine && pictures.has(goal.key))) {
    // Drafts go one at a time, and those that are outdated before their turn are never sent.
    drafting = drafting.catch(() => {}).then(() => signal.aborted || paint("draft", fast));
    await during("draft", "Painting", drafting);
    signal.throwIfAborted();
    rest("Fast picture");
    await prepare();
    if (!fine) return;
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MILLISECONDS));
  }
  await during("refine", "Refining", paint("refine", fine, signal));
  signal.throwIfAborted();
  rest("Fine picture");
}

async function paint(task, order, signal) {
  signal?.throwIfAborted();
  const key = JSON.stringify(order);
  if (!pictures.has(key)) pictures.set(key, await (await request(task, order, signal)).json());
  const picture = pictures.get(key);
  if (pictures.size > KEPT_PICTURES) pictures.delete(pictures.keys().next().value);
  // An outdated draft is still news during a drag, but not over a picture that undo brought back.
  const isCurrent = order === wanted.fast || order === wanted.fine;
  if (isCurrent) wanted.shown = picture;
  if (isCurrent || (task === "draft" && !wanted.shown && isPaintable())) show(picture, order);
}

/** Has the server do ahead what a pin would wait for. If that fails, the pin will say so. */
export async function prepare() {
  if (!wanted.shown) return;
  const { unused } = wanted.shown;
  const ahead = unused.filter((x) => unused.length <= FEW_PAINTINGS || x === indexOf(brush));
  const order = { ...wanted.fast, gestures: [], ahead };
  if (prepared === (prepared = JSON.stringify(order))) return;
  const answer = request("prepare", order, wanted.stop.signal);
  await during("prepare", "Getting ready for pins", answer).catch(() => (prepared = null));
}

/** Saves the work as it is at this moment, whatever happens to it meanwhile. */
export async function download() {
  const name = `${files.get(work.photo).name.replace(/\.[^.]*$/, "")}_stylized.png`;
  const picture = request("export", wanted.fine || wanted.fast).then((answer) => answer.blob());
  dismiss("download");
  try {
    const href = URL.createObjectURL(await during("export", "Painting at full size", picture));
    element("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    notify("download", error.message);
  }
}

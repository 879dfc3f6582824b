// The work and its history. Every change goes through here, and all else is drawn from it.

import { notify } from "./dom.js";
import * as storage from "./storage.js";

// A mark's `brush` is a painting's file or one of these, which are the pipeline's indices too.
export const [PHOTO, AUTOMATIC] = [-1, -2];
const HISTORY = 200;
const SETTINGS = { strokes: 0, regions: 0, colors: false, seed: 0 };
// Marks are listed under their photo, and name their painting, so they outlast changes to either.
const BLANK = { photo: null, paintings: [], marks: {}, refine: true, ...SETTINGS };

/** By digest: name, blob, width, height and preview. */
export const files = new Map();
export let tab;
export let brush = null;
export let work = BLANK;
let [past, future] = [[], []];
// A slider's drag is one step of history, however many changes it makes.
let gesture = null;
const listeners = [];

export const subscribe = (listener) => listeners.push(listener);
export const canUndo = () => past.length > 0;
export const canRedo = () => future.length > 0;
export const chosen = () => work.paintings.find((painting) => painting.file === brush);
export const marks = () => work.marks[work.photo] ?? [];

/** The index that the pipeline knows a brush by, or null if its painting has been taken away. */
export function indexOf(which) {
  if (which === PHOTO || which === AUTOMATIC) return which;
  const index = work.paintings.findIndex((painting) => painting.file === which);
  return index < 0 ? null : index;
}

export function change(fields, during = null) {
  const next = { ...work, ...fields };
  if (JSON.stringify(next) === JSON.stringify(work)) return;
  if (!during || during !== gesture) past = [...past, work].slice(-HISTORY);
  [work, future, gesture] = [next, [], during];
  announce();
}

export const endGesture = () => (gesture = null);
export const setMarks = (list) => change({ marks: { ...work.marks, [work.photo]: list } });

export function changeChosen(fields, during) {
  const paintings = work.paintings.map((x) => (x.file === brush ? { ...x, ...fields } : x));
  change({ paintings }, during);
}

export const plainPainting = (file) => ({ file, strength: 1, part: null });

export function reset() {
  const paintings = work.paintings.map(({ file }) => plainPainting(file));
  change({ ...SETTINGS, paintings, marks: { ...work.marks, [work.photo]: [] } });
}

export const undo = () => travel(past, future);
export const redo = () => travel(future, past);

function travel(from, to) {
  if (!from.length) return;
  to.push(work);
  [work, gesture] = [from.pop(), null];
  announce();
}

export function choose(which) {
  brush = which;
  announce();
}

function announce() {
  if (indexOf(brush) === null) brush = work.paintings[0]?.file ?? null;
  for (const listener of listeners) listener();
  const states = [...past, work, ...future];
  const used = new Set(states.flatMap((x) => [x.photo, ...x.paintings.map(({ file }) => file)]));
  const kept = [...files.values()].filter((file) => used.has(file.id));
  if (kept.length) storage.save({ id: tab, past, work, future, brush }, kept).catch(cannotKeep);
}

function cannotKeep(error) {
  notify("storage", `This browser cannot keep the work (${error?.name}): a reload would lose it.`);
  return [];
}

/** Takes up the work that the address names. Gives the newest other one. */
export async function open() {
  const records = await storage.tidy().catch(cannotKeep);
  const record = records.find(({ id }) => `#${id}` === location.hash);
  // A second tab on one address works on a copy.
  tab = record && (await claim(record.id)) ? record.id : crypto.randomUUID();
  await claim(tab);
  history.replaceState(null, "", `#${tab}`);
  if (record) {
    for (const file of await storage.loadFiles(record)) files.set(file.id, file);
    ({ past, work, future, brush } = record);
  }
  announce();
  return records.find((other) => other !== record && other.work.photo);
}

export async function startOver() {
  await storage.tidy(tab).catch(cannotKeep);
  location.reload();
}

/** Holds the name until the page closes. After a reload, the old page lets go within moments. */
const claim = (name) =>
  new Promise((resolve) =>
    navigator.locks
      .request(name, { signal: AbortSignal.timeout(1000) }, () => new Promise(() => resolve(true)))
      .catch(() => resolve(false)),
  );

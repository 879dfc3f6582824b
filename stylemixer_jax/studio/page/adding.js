// Photos and paintings come from the examples, the file chooser, a drop or a paste.

import { $, dismiss, notify } from "./dom.js";
import { thumbnail, title } from "./palette.js";
import { example, setup, upload } from "./server.js";
import { during } from "./status.js";
import { change, choose, plainPainting, work } from "./work.js";

const FIRST_PAINTINGS = ["cafe_terrace_at_night.jpg", "church_at_auvers.jpg", "the_harvest.jpg"];
const NAMED_FAULTS = 3;
let queue = Promise.resolve();

/** `gather` gives the files. They join the work in the order asked for, however long each takes. */
function add(gather) {
  const failed = (error) => notify("files", error.message);
  queue = during("upload", "Reading", queue.then(gather).then(take)).catch(failed);
}

async function take({ photo, paintings = [] }) {
  const faults = [];
  const read = (file) => upload(file).catch((error) => void faults.push(error.message));
  const [photoId, ids] = [photo && (await read(photo)), []];
  for (const file of paintings) ids.push(await read(file));

  const held = work.paintings.map(({ file }) => file);
  const fresh = [...new Set(ids)].filter((id) => id && !held.includes(id));
  if (fresh.splice(setup.colors.length - held.length).length) {
    faults.unshift(`A mix takes up to ${setup.colors.length} paintings`);
  }
  change({ photo: photoId ?? work.photo, paintings: [...work.paintings, ...fresh.map(plainPainting)] });
  if (ids.length === 1 && fresh.length) choose(fresh[0]);

  const more = faults.splice(NAMED_FAULTS).length;
  if (faults.length) notify("files", [...faults, ...(more ? [`and ${more} more`] : [])].join("\n"));
  else dismiss("files");
}

/** With no box to say which, the first picture is the photo if there is none yet. */
function sorted(list, target) {
  const isPhoto = target.closest("#photo-box") || !(work.photo || target.closest("#palette"));
  return isPhoto ? { photo: list[0], paintings: list.slice(1) } : { paintings: list };
}

async function filesIn(entry) {
  if (entry.isFile) return [await new Promise((...settle) => entry.file(...settle))];
  const [reader, found] = [entry.createReader(), []];
  const batch = () => new Promise((...settle) => reader.readEntries(...settle));
  for (let more; (more = await batch()).length; ) found.push(...more);
  const visible = found.filter(({ name }) => !name.startsWith("."));
  visible.sort((a, b) => a.name.localeCompare(b.name));
  return (await Promise.all(visible.map(filesIn))).flat();
}

document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  // The browser empties the transfer once this returns.
  const dropped = [...event.dataTransfer.items]
    .filter(({ kind }) => kind === "file")
    .map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const hasFolder = dropped.some(([entry]) => entry?.isDirectory);
  add(async () => {
    const lists = dropped.map(([entry, file]) => (entry?.isDirectory ? filesIn(entry) : file));
    return sorted((await Promise.all(lists)).flat(), hasFolder ? $("#palette") : event.target);
  });
};

document.onpaste = ({ clipboardData }) => {
  const list = [...clipboardData.files];
  if (list.length) add(() => sorted(list, document.body));
};

for (const [button, input] of [
  [$("#choose-photo"), $("#photo-file")],
  [$("#add-paintings"), $("#painting-files")],
]) {
  button.onclick = () => input.click();
  input.onchange = () => {
    const list = [...input.files];
    input.value = "";
    add(() => sorted(list, button));
  };
}

const examplePaintings = (names) => Promise.all(names.map((name) => example(`paintings/${name}`)));

function offer(kind, gather) {
  for (const name of setup.examples[kind]) {
    const button = thumbnail(title(name), `examples/${kind}/${name}`, () => add(() => gather(name)));
    $(`#example-${kind}`).append(Object.assign(button, { value: name }));
  }
}

offer("paintings", async (name) => ({ paintings: await examplePaintings([name]) }));
offer("photos", async (name) => ({
  photo: await example(`photos/${name}`),
  paintings: await examplePaintings(work.paintings.length ? [] : FIRST_PAINTINGS),
}));

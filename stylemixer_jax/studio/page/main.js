// Joins the parts of the page, and ties the controls to the work.

import "./adding.js";
import { $, dismiss, notify } from "./dom.js";
import { download, isPaintable, onPicture, prepare, repaint } from "./painter.js";
import { drawPalette, showUnused, title } from "./palette.js";
import { choosePart } from "./part.js";
import { drawViews, showPicture } from "./views.js";
import {
  brush, canRedo, canUndo, change, changeChosen, chosen, endGesture, files, indexOf, marks, open,
  redo, reset, startOver, subscribe, undo, work,
} from "./work.js";

// Each slider's value in words.
const SLIDERS = {
  strength: (x) => `${Math.round(100 * x)}%`,
  strokes: (x) => `${+(2 ** x).toFixed(1)}×`,
  regions: (x) => x || "automatic",
};
let [isDownloading, lastBrush, lastWaiting] = [false, null, 0];

function drawControls() {
  $("#undo").disabled = !canUndo();
  $("#redo").disabled = !canRedo();
  $("#reset").disabled = !isPaintable();
  $("#download").disabled = !isPaintable() || isDownloading;
  $("#settings").disabled = !(work.photo || work.paintings.length);
  $("#painting").disabled = !chosen();
  $("#painting h2").textContent = chosen() ? title(files.get(brush).name) : "No painting chosen";
  $("#tools .note").textContent = isPaintable()
    ? "Choose a painting below, then click a thing."
    : "Add a painting below.";
  const values = { ...work, strength: chosen()?.strength ?? 1 };
  for (const [id, inWords] of Object.entries(SLIDERS)) {
    $(`#${id}`).value = values[id];
    $(`#${id}`).previousElementSibling.value = inWords(values[id]);
  }
  for (const id of ["colors", "refine"]) $(`#${id}`).checked = work[id];
}

function tellOfWaitingMarks() {
  const waiting = marks().filter((mark) => indexOf(mark.brush) === null).length;
  if (waiting < lastWaiting) dismiss("waiting");
  if (waiting > lastWaiting) {
    notify("waiting", "A removed painting's pins and strokes come back if you add it again.");
  }
  lastWaiting = waiting;
}

for (const id of Object.keys(SLIDERS)) {
  const set = id === "strength" ? changeChosen : change;
  $(`#${id}`).oninput = ({ target }) => set({ [id]: target.valueAsNumber }, id);
  $(`#${id}`).onchange = endGesture;
}
for (const id of ["colors", "refine"]) {
  $(`#${id}`).onchange = ({ target }) => change({ [id]: target.checked });
}
$("#undo").onclick = undo;
$("#redo").onclick = redo;
$("#reset").onclick = reset;
$("#choose-part").onclick = choosePart;
$("#remove").onclick = () => change({ paintings: work.paintings.filter((x) => x !== chosen()) });
// Only refinement varies the brushwork.
$("#vary").onclick = () => change({ seed: work.seed + 1, refine: true });
$("#start-over").onclick = () =>
  notify("erase", "Erase this work and its pictures from the browser?", { Erase: startOver });
$("#download").onclick = async () => {
  isDownloading = true;
  drawControls();
  await download();
  isDownloading = false;
  drawControls();
};

document.onkeydown = (event) => {
  const step = { z: event.shiftKey ? redo : undo, y: redo }[event.key?.toLowerCase()];
  if (!step || !(event.ctrlKey || event.metaKey) || $("#part").open) return;
  event.preventDefault();
  step();
};
window.onhashchange = () => location.reload();

onPicture((picture, order) => {
  showPicture(picture, order);
  showUnused(picture, order);
});
for (const listener of [drawControls, drawPalette, drawViews, tellOfWaitingMarks, repaint]) {
  subscribe(listener);
}
subscribe(() => lastBrush !== (lastBrush = brush) && prepare());

const earlier = await open();
$("#continue").hidden = !earlier;
$("#continue").onclick = () => (location.hash = earlier.id);

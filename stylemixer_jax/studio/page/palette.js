// The row of thumbnails. Each is a brush, and its frame is its colour on the photo.

import { $, element } from "./dom.js";
import { setup } from "./server.js";
import { AUTOMATIC, brush, choose, files, indexOf, PHOTO, work } from "./work.js";

let [unused, drawn] = [[], null];

export const colorOf = (which) =>
  ({ [PHOTO]: "#222", [AUTOMATIC]: "#999" })[which] ?? setup.colors[indexOf(which)];

export const title = (name) => name.replace(/\.[^.]*$/, "").replaceAll("_", " ");

export function thumbnail(name, source, onclick) {
  const picture = source ? element("img", { src: source, alt: "", draggable: false }) : "";
  const parts = [element("div", {}, picture), element("span", { dir: "auto" }, name)];
  return element("button", { className: "thumbnail", title: name, onclick }, ...parts);
}

export function showUnused(picture, order) {
  unused = picture?.unused.map((index) => order.paintings[index].file) ?? [];
  drawPalette();
}

export function drawPalette() {
  const paintings = work.paintings.map(({ file }) => file);
  const brushes = work.photo && paintings.length ? [PHOTO, AUTOMATIC, ...paintings] : paintings;
  // A button that was replaced between press and release would lose its click.
  if (drawn !== (drawn = [work.photo, ...brushes].join())) {
    $("#swatches").replaceChildren(...brushes.map(swatch));
  }
  brushes.forEach((which, index) => {
    const [button, painting] = [$("#swatches").children[index], work.paintings[indexOf(which)]];
    const notes = [
      unused.includes(which) && "unused",
      painting?.part && "part",
      painting?.strength < 1 && `${Math.round(100 * painting.strength)}%`,
    ];
    button.firstChild.dataset.note = notes.filter(Boolean).join(" · ");
    button.ariaPressed = which === brush;
  });
  for (const button of $("#example-paintings").children) {
    button.hidden = paintings.some((file) => files.get(file).name === button.value);
  }
}

function swatch(which) {
  const file = files.get(which === PHOTO ? work.photo : which);
  const name = { [PHOTO]: "The photo", [AUTOMATIC]: "Automatic" }[which] ?? title(file.name);
  const button = thumbnail(name, file?.preview, () => choose(which));
  button.style.setProperty("--key", colorOf(which));
  return button;
}

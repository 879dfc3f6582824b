// The dialog for choosing the part of a painting to use.

import { $, clamp, onDrag, place } from "./dom.js";
import { changeChosen, chosen, files } from "./work.js";

// A smaller drag is taken for a slip.
const LEAST_SIDE = 0.04;
const [dialog, frame] = [$("#part"), $("#part .frame")];
let part;

export function choosePart() {
  const { preview, width, height } = files.get(chosen().file);
  $(".picture", frame).src = preview;
  dialog.style.setProperty("--aspect", width / height);
  draw(chosen().part);
  dialog.returnValue = "";
  dialog.showModal();
}

function draw(box) {
  part = box;
  const [left, top, right, bottom] = box ?? [0, 0, 1, 1];
  const insets = [top, 1 - right, 1 - bottom, left];
  $(".part", frame).style.inset = insets.map((x) => `${100 * x}%`).join(" ");
}

onDrag(frame, (down) => {
  const [before, [x, y]] = [part, place(down, frame).map((share) => clamp(share))];
  return {
    move(event) {
      const [u, v] = place(event, frame).map((share) => clamp(share));
      draw([Math.min(x, u), Math.min(y, v), Math.max(x, u), Math.max(y, v)]);
    },
    end() {
      if (part && Math.min(part[2] - part[0], part[3] - part[1]) < LEAST_SIDE) draw(before);
    },
  };
});

dialog.onclose = () => {
  if (dialog.returnValue) changeChosen({ part: dialog.returnValue === "part" ? part : null });
};

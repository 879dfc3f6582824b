// The photo and the result. Both take pins and brush strokes.

import { $, clamp, onDrag, place, setSource } from "./dom.js";
import { colorOf } from "./palette.js";
import { isPaintable } from "./painter.js";
import { AUTOMATIC, brush, files, indexOf, marks, setMarks, work } from "./work.js";

// On the screen, in pixels.
const [PIN_RADIUS, STROKE_STEP] = [6, 2];
const views = [$("#photo"), $("#result")];
const tool = () => $("[name=tool]:checked").value;
const brushRadius = ({ width, height }) => $("#brush-size").value * Math.min(width, height);
const isLive = (mark) => indexOf(mark.brush) !== null;
// The last picture, and the photo that it is of.
let shown = null;

export function showPicture(picture, order) {
  shown = picture && { ...picture, photo: order.photo };
  drawViews();
}

export function drawViews() {
  const photo = files.get(work.photo);
  $("#welcome").hidden = Boolean(photo);
  for (const part of [...views, $("#tools")]) part.hidden = !photo;
  if (!photo) return;
  const { picture = photo.preview, areas } = shown?.photo === photo.id ? shown : {};
  setSource($("#photo .picture"), photo.preview);
  setSource($("#result .before"), photo.preview);
  setSource($("#result .picture"), picture);
  for (const view of views) {
    view.style.setProperty("--aspect", photo.width / photo.height);
    setSource($(".areas", view), areas);
    $("svg", view).setAttribute("viewBox", `-0.5 -0.5 ${photo.width} ${photo.height}`);
    $("svg g", view).replaceChildren(...marks().filter(isLive).flatMap(pinShapes));
  }
  $("#reread").disabled = !lastPin();
}

/** A line of no length, with round ends, is a dot whose size is in the screen's pixels. */
function pinShapes({ points: [point], radius, brush }) {
  if (radius) return [];
  const dot = (name, color, size) => trace(shape("polyline", name), [point], color, 2 * size);
  return [dot("pin rim", "white", PIN_RADIUS), dot("pin", colorOf(brush), PIN_RADIUS - 2)];
}

function shape(tag, name) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  made.setAttribute("class", name);
  return made;
}

function trace(line, points, color, width) {
  line.setAttribute("points", [points[0], ...points].join(" "));
  Object.assign(line.style, { stroke: color, strokeWidth: width });
  return line;
}

const lastPin = () => marks().findLast((mark) => !mark.radius && isLive(mark));

for (const view of views) {
  const frame = $(".frame", view);
  const cursor = shape("polyline", "cursor");
  $("svg", view).append(shape("g", ""), cursor);

  const pixelAt = (event) => {
    const [{ width, height }, [x, y]] = [files.get(work.photo), place(event, frame)];
    return [Math.floor(x * width), Math.floor(y * height)];
  };
  const apart = ([x, y], [u, v]) =>
    (Math.hypot(x - u, y - v) * frame.clientWidth) / files.get(work.photo).width;

  frame.addEventListener("pointermove", (event) => {
    trace(cursor, [pixelAt(event)], colorOf(brush), 2 * brushRadius(files.get(work.photo)));
  });

  frame.onclick = (event) => {
    if (tool() !== "pin" || !isPaintable()) return;
    const { width, height } = files.get(work.photo);
    const point = pixelAt(event).map((x, axis) => clamp(x, [width, height][axis] - 1));
    const isHit = (mark) => !mark.radius && apart(mark.points[0], point) < 2 * PIN_RADIUS;
    const lifted = brush === AUTOMATIC && marks().filter(isLive).findLast(isHit);
    if (lifted) setMarks(marks().filter((mark) => mark !== lifted));
    else setMarks([...marks(), { points: [point], brush }]);
  };

  onDrag(frame, (down) => {
    if (tool() !== "brush" || !isPaintable()) return;
    const mark = { points: [pixelAt(down)], radius: brushRadius(files.get(work.photo)), brush };
    const line = $("svg", view).appendChild(shape("polyline", "wet"));
    const draw = () => trace(line, mark.points, colorOf(mark.brush), 2 * mark.radius);
    draw();
    return {
      move(event) {
        const point = pixelAt(event);
        if (apart(point, mark.points.at(-1)) >= STROKE_STEP) mark.points.push(point);
        draw();
      },
      end(isFinished) {
        line.animate({ opacity: 0 }, 600).onfinish = () => line.remove();
        if (isFinished) setMarks([...marks(), mark]);
      },
    };
  });
}

$("#reread").onclick = () => {
  const pin = lastPin();
  setMarks(marks().map((x) => (x === pin ? { ...pin, reading: (pin.reading ?? 0) + 1 } : x)));
};

$("#divider").oninput = ({ target }) => $("#result").style.setProperty("--split", `${target.value}%`);

// Small helpers for the page. Users' text only ever becomes text nodes and properties.

export const $ = (selector, within = document) => within.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function setSource(image, source) {
  if (!source) image.removeAttribute("src");
  else if (image.getAttribute("src") !== source) image.src = source;
}

/** Shows a line until it is dismissed, or replaced by the next on its `topic`. */
export function notify(topic, text, actions = {}) {
  dismiss(topic);
  const buttons = Object.entries({ ...actions, Dismiss() {} }).map(([label, act]) =>
    element("button", { onclick: () => (dismiss(topic), act()) }, label),
  );
  const line = element("span", { dir: "auto" }, text);
  $("#notices").append(element("p", { id: `notice-${topic}` }, line, ...buttons));
}

export const dismiss = (topic) => $(`#notice-${topic}`)?.remove();

/** Where a pointer is, as shares of the frame's sides. */
export function place(event, frame) {
  const { left, top, width, height } = frame.getBoundingClientRect();
  return [(event.clientX - left) / width, (event.clientY - top) / height];
}

export const clamp = (x, most = 1) => Math.min(Math.max(x, 0), most);

/** `begin(event)` returns what to do as the pointer moves, and when it is lifted. */
export function onDrag(target, begin) {
  target.onpointerdown = (down) => {
    if (down.button || !down.isPrimary) return;
    const { move, end } = begin(down) ?? {};
    if (!end) return;
    target.setPointerCapture(down.pointerId);
    target.onpointermove = (event) => event.isPrimary && move?.(event);
    target.onpointerup = target.onpointercancel = (event) => {
      target.onpointermove = target.onpointerup = target.onpointercancel = null;
      end(event.type === "pointerup");
    };
  };
}

// Requests to the server, which may have forgotten everything since the last.

import { files, tab } from "./work.js";

export class Unreachable extends Error {
  message = "The studio's server does not answer. The work is safe: start it again.";
}

export const setup = await (await fetch("setup")).json();

async function ask(address, options) {
  const response = await fetch(address, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Unreachable();
  });
  if (response.ok || response.status === 409) return response;
  if (response.status > 500) throw new Unreachable();
  const isFault = response.status === 500;
  throw new Error(isFault ? "The server failed; its terminal says why." : await response.text());
}

const post = (address, body, signal) =>
  ask(address, { method: "POST", headers: { "x-studio": "1" }, body, signal });

const send = ({ name, blob }) => post(`upload?${new URLSearchParams({ name })}`, blob);

/** Gives the picture's digest, under which `files` then has it. */
export async function upload(file) {
  const { name } = file;
  if (file.size > setup.maxUpload) {
    throw new Error(`${name}: an upload may be ${setup.maxUpload >> 20} MB`);
  }
  // A copy, as the file itself may be moved or changed later.
  const blob = new Blob([await file.arrayBuffer()]);
  const facts = await (await send({ name, blob })).json();
  files.set(facts.id, { ...facts, name, blob });
  return facts.id;
}

export const example = async (path) =>
  new File([await (await ask(`examples/${path}`)).blob()], path.split("/").pop());

export async function request(task, order, signal) {
  const attempt = () => post(`tabs/${tab}/orders`, JSON.stringify({ task, ...order }), signal);
  let response = await attempt();
  if (response.status === 409) {
    for (const id of (await response.json()).missing) await send(files.get(id));
    response = await attempt();
  }
  if (!response.ok) throw new Error("The pictures come to more than the server holds at once.");
  return response;
}

export const progress = async () => (await ask(`tabs/${tab}/progress`)).json();

// The browser's copy of each tab's work and files, which outlasts a reload and the server.

const KEEP_MILLISECONDS = 7 * 24 * 3600 * 1000;

const done = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = request.oncomplete = () => resolve(request.result);
    request.onerror = request.onabort = () => reject(request.error);
  });

let database;

async function transaction(act) {
  database ??= await done(
    Object.assign(indexedDB.open("stylemixer"), {
      onupgradeneeded({ target: { result } }) {
        for (const name of ["works", "files"]) result.createObjectStore(name, { keyPath: "id" });
      },
    }),
  );
  const change = database.transaction(["works", "files"], "readwrite");
  const stores = [change.objectStore("works"), change.objectStore("files")];
  return (await Promise.all([act(...stores), done(change)]))[0];
}

export const save = (record, used) =>
  transaction(async (works, files) => {
    works.put({ ...record, saved: Date.now(), files: used.map((file) => file.id) });
    const stored = await done(files.getAllKeys());
    for (const file of used) if (!stored.includes(file.id)) files.put(file);
  });

export const loadFiles = (record) =>
  transaction((_, files) => Promise.all(record.files.map((id) => done(files.get(id)))));

/** Erases the `unwanted` work, old ones, and files that none uses. Gives the rest, newest first. */
export const tidy = (unwanted) =>
  transaction(async (works, files) => {
    const kept = [];
    for (const record of await done(works.getAll())) {
      const isOld = Date.now() - record.saved > KEEP_MILLISECONDS;
      if (isOld || record.id === unwanted) works.delete(record.id);
      else kept.push(record);
    }
    const used = new Set(kept.flatMap((record) => record.files));
    for (const id of await done(files.getAllKeys())) if (!used.has(id)) files.delete(id);
    return kept.sort((a, b) => b.saved - a.saved);
  });

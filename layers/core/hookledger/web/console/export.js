// A run's deliveries as a CSV file, with the columns that `hookledger runs export` writes.
import { pagesOf, path } from "../parts/api.js";
import { explain } from "../parts/errors.js";
import { counted } from "../parts/format.js";
import { html, useEffect, useState } from "../parts/html.js";

const COLUMNS = [
  "subscriber",
  "state",
  "reason",
  "error",
  "attempts",
  "last_attempt_at",
  "next_attempt_at",
  "webhook_id",
  "waiting_for",
];
// Where a spreadsheet would start a formula: at a cell's start, or after what another locale splits cells on.
const FORMULA = /(^|[;\t\r\n])(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])/g;

const cell = (value) =>
  `"${String(value ?? "")
    .replace(FORMULA, "$1'")
    .replaceAll('"', '""')}"`;
const line = (values) => `${values.map(cell).join(",")}\r\n`;

// The export belongs to the page and not to a view, so it goes on while the reader looks elsewhere.
let running = null;
const say = (text) => dispatchEvent(new CustomEvent("export", { detail: text }));

function fileName(run, { state, reason, subscriber, chunk }) {
  const parts = [run.key, `v${run.version}`, state, reason, subscriber, chunk && `chunk-${chunk}`];
  return `${parts
    .filter(Boolean)
    .join("-")
    .replace(/[^\p{L}\p{N}_.-]+/gu, "_")}.csv`;
}

async function start(run, filters) {
  if (running) return;
  const [name, mine] = [fileName(run, filters), (running = Symbol())];
  const parts = ["\ufeff", line(COLUMNS)];
  let rows = 0;
  say(`Exporting ${name}…`);
  try {
    for await (const deliveries of pagesOf(path`/runs/${run.id}/deliveries`, filters)) {
      if (running !== mine) return;
      parts.push(deliveries.map((delivery) => line(COLUMNS.map((column) => delivery[column]))).join(""));
      say(`Exporting ${name}: ${counted((rows += deliveries.length), "row")} so far.`);
    }
  } catch (error) {
    return running === mine && end(`No file was saved. ${explain(error)}`);
  }
  const href = URL.createObjectURL(new Blob(parts, { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  end(`Exported ${counted(rows, "row")} to ${name}.`);
}

function end(text) {
  running = null;
  say(text);
}

export function Export({ run, filters }) {
  const isFiltered = Object.values(filters).some(Boolean);
  // The second click of a double click is not another request, however quick the first was.
  return html`<button onClick=${(event) => event.detail < 2 && start(run, filters)}>Export ${isFiltered ? "this list" : "all"} as CSV</button>`;
}

export function ExportStatus() {
  const [text, setText] = useState();
  useEffect(() => {
    const follow = (event) => setText(event.detail);
    addEventListener("export", follow);
    return () => {
      removeEventListener("export", follow);
      running = null; // the reader has signed out
    };
  }, []);
  return (
    text &&
    html`<div class="notice toast">
    <span role="status">${text}</span>
    <button onClick=${() => end(running && "The export was stopped, and no file was saved.")}>${running ? "Stop export" : "Dismiss"}</button>
  </div>`
  );
}

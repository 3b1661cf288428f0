// A run's deliveries as a CSV file, with the columns that `hookledger runs export` writes.
import { pagesOf, path } from "./api.js";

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

/** `goOn(rows)` is told of progress, and stops the export by giving false. */
export async function exportDeliveries(runId, state, goOn) {
  const parts = ["\ufeff", line(COLUMNS)];
  let rows = 0;
  for await (const deliveries of pagesOf(path`/runs/${runId}/deliveries`, { state })) {
    parts.push(deliveries.map((delivery) => line(COLUMNS.map((name) => delivery[name]))).join(""));
    if (!goOn((rows += deliveries.length))) return;
  }
  const href = URL.createObjectURL(new Blob(parts, { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: `${runId}${state ? `-${state}` : ""}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// The map of a wide run's chunks.
import { allOf, path, useLoad, withQuery } from "../parts/api.js";
import { counted, number } from "../parts/format.js";
import { html, useEffect } from "../parts/html.js";
import { Loaded } from "../parts/layout.js";
import { runAddress } from "./links.js";

const LEGEND = {
  done: "done",
  none: "none accepted",
  sending: "sending",
  waiting: "waiting",
  queued: "queued",
  dormant: "not reached",
  "done hurt": "has failures or retries",
};

/** How many have failed, are unknown, or are pending after a failure or a wait. */
const trouble = (chunk) => chunk.reasons.reduce((sum, one) => sum + (one.state === "skipped" ? 0 : one.count), 0);

function look(chunk) {
  const fill = chunk.state !== "finished" ? chunk.state : chunk.counts.accepted ? "done" : "none";
  return `chunk ${fill} ${trouble(chunk) * 10 >= chunk.counts.total ? "hurt badly" : trouble(chunk) ? "hurt" : ""}`;
}

const statesToSee = (chunk) => ["failed", "unknown", "pending"].filter((state) => chunk.counts[state]);

const about = (chunk) =>
  [
    `Chunk ${chunk.number}, ${chunk.first} to ${chunk.last}: ${chunk.state}`,
    ...statesToSee(chunk).map((state) => `${chunk.counts[state]} ${state}`),
  ].join(", ");

export function Chunks({ id, version }) {
  const isMoving = (chunks) => chunks.some((chunk) => chunk.state !== "finished");
  const chunks = useLoad(
    id,
    () => allOf(path`/runs/${id}/chunks`),
    (chunks) => (isMoving(chunks) ? 2000 : 15_000),
  );
  useEffect(() => void chunks.refresh?.(), [version]);
  const link = (chunk, state) => withQuery(runAddress(id), { chunk: chunk.number, state });
  return html`<${Loaded} of=${chunks}>${(chunks) => {
    const worst = chunks
      .filter(trouble)
      .sort((a, b) => trouble(b) - trouble(a))
      .slice(0, 5);
    const done = chunks.filter((chunk) => chunk.state === "finished").length;
    // The squares are for the eye and the mouse. The list below says the same, with links for the keyboard.
    return html`
      <div class=${chunks.length > 200 ? "chunks many" : "chunks"} aria-hidden="true">
        ${chunks.map((chunk) => html`<a tabindex="-1" href=${link(chunk)} title=${about(chunk)} class=${look(chunk)}></a>`)}
      </div>
      <p class="legend" aria-hidden="true">${Object.entries(LEGEND).map(([look, name]) => html`<span><i class="chunk ${look}"></i> ${name}</span>`)}</p>
      <p>${number(done)} of ${counted(chunks.length, "chunk")} finished.${worst.length > 0 && " Most trouble:"}</p>
      <ul class="plain">${worst.map(
        (chunk) =>
          html`<li>Chunk ${chunk.number}: ${statesToSee(chunk).map(
            (state, n) =>
              html`${n > 0 && ", "}<a href=${link(chunk, state)}>${number(chunk.counts[state])} ${state}</a>`,
          )}</li>`,
      )}</ul>
    `;
  }}<//>`;
}

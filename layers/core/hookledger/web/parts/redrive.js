// The dialogs that redrive many deliveries. Their counts come from dry runs.
import { Action, Confirm } from "./action.js";
import { call, changed, get, path, useLoad } from "./api.js";
import { explain } from "./errors.js";
import { deliveries, number, ZONE } from "./format.js";
import { html, useEffect, useState } from "./html.js";
import { Choice, Loaded, Notice } from "./layout.js";
import { site } from "./site.js";

export const REDRIVE_STATES = ["failed", "pending", "skipped", "unknown"];

export const DuplicateWarning = () => html`<${Notice}>It may have arrived already, so this can send a duplicate.<//>`;

/** `count()` gives a number for each state, and is called again when `name` changes. */
export function RedriveForm({ initial, name, count, act, children }) {
  const [states, setStates] = useState(initial);
  const { data, error } = useLoad(name, count, (counts) => (counts.failed + counts.pending > 1000 ? 30_000 : 3000));
  const counts = error ? undefined : data;
  const total = counts && states.reduce((sum, state) => sum + counts[state], 0);
  const toggle = (state) =>
    setStates(states.includes(state) ? states.filter((one) => one !== state) : [...states, state]);
  const { redriveMany: verb, redriveStates: labels } = site.words;
  const notYet = !states.length
    ? "Tick what to send."
    : !counts && !error
      ? "Counting…"
      : total === 0 && "There is nothing of this kind to send.";
  return html`<${Confirm} verb=${counts ? `${verb} ${deliveries(total)}` : verb} notYet=${notYet} act=${() => act(states)}>
    ${children}
    ${REDRIVE_STATES.map(
      (state) => html`<${Choice} checked=${states.includes(state)} onChange=${() => toggle(state)}>
        ${labels[state]}${counts && ` (${number(counts[state])})`}
      <//>`,
    )}
    ${error && html`<${Notice}>They could not be counted. ${explain(error)}<//>`}
    ${states.includes("pending") && html`<p class="quiet">A Retry-After and a rate limit still apply.</p>`}
    ${states.includes("unknown") && html`<${DuplicateWarning} />`}
  <//>`;
}

/** Says what the redrive has really done, and not what it was asked to do. */
function Progress({ id }) {
  const redrive = useLoad(
    id,
    () => get(path`/redrives/${id}`),
    (one) => (one.state === "running" ? 1000 : 0),
  );
  const isFinished = redrive.data?.state === "finished";
  useEffect(() => void (isFinished && changed()), [isFinished]);
  return html`<${Loaded} of=${redrive}>${({ count, counts }) => {
    const outcomes = ["accepted", ...REDRIVE_STATES]
      .filter((state) => counts[state])
      .map((state) => `${number(counts[state])} ${site.words.states[state]}`)
      .join(", ");
    if (isFinished) return html`<p>${count ? `Finished: ${outcomes}.` : "Nothing was left to send."}</p>`;
    if (site.caller.paused_at) return html`<p>It is stored, and waits until sending is resumed.</p>`;
    return html`<p>${count ? `So far: ${outcomes}.` : "Looking for them…"}</p><p class="quiet">It goes on if you close this.</p>`;
  }}<//>`;
}

function SubscriberForm({ id }) {
  const [since, setSince] = useState("");
  const post = (body) =>
    call("POST", path`/subscribers/${id}/redrive`, { since: since || null, timezone: ZONE, ...body });
  return html`<${RedriveForm} initial=${["failed", "pending", "skipped"]} name="since ${since}"
    count=${async () => (await post({ states: REDRIVE_STATES, dry_run: true })).counts}
    act=${async (states) => html`<${Progress} id=${(await post({ states })).id} />`}>
    <label>Due since (${ZONE}), or blank for all<input type="datetime-local" onChange=${(event) => setSince(event.target.value)} /></label>
  <//>`;
}

export const unlessDisabled = ({ status }) =>
  status === "disabled" && `The ${site.words.subscriber} is disabled, so nothing would be sent. Enable it first.`;

/** `of` is the loaded subscriber. */
export const RedriveSubscriber = ({ of, ...action }) => html`
  <${Action} of=${of} unless=${unlessDisabled} sends ...${action}><${SubscriberForm} id=${of.data.id} /><//>
`;

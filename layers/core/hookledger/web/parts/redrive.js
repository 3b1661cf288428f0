// The dialogs that redrive many deliveries. Their counts come from dry runs.
import { Action, Confirm } from "./action.js";
import { call, changed, get, path, useLoad } from "./api.js";
import { meaning } from "./deliveries.js";
import { explain } from "./errors.js";
import { deliveries, number, ZONE } from "./format.js";
import { html, useEffect, useState } from "./html.js";
import { Choice, Loaded, Notice } from "./layout.js";
import { REDRIVABLE_SKIPS, WAIT_REASONS } from "./rules.js";
import { site } from "./site.js";

export const REDRIVE_STATES = ["failed", "pending", "skipped", "unknown"];

export const DuplicateWarning = () => html`<${Notice}>It may have arrived already, so this can send a duplicate.<//>`;

export const hasExpired = ({ expires_at }) => Boolean(expires_at) && new Date(expires_at) <= new Date();

const sum = (numbers) => numbers.reduce((total, one) => total + one, 0);

/** The states that a redrive can take of a list with these filters. */
export function statesWithin({ state, reason }) {
  const isSkip = REDRIVABLE_SKIPS.includes(reason);
  return REDRIVE_STATES.filter((one) => one === (state ?? one) && (!reason || isSkip === (one === "skipped")));
}

/** The `states` and `reasons` of a redrive. Nothing that has expired is sent unless `reasons` has "expired". */
export function selection(ticked, withExpired, only) {
  const skips = ticked.includes("skipped") ? REDRIVABLE_SKIPS : [];
  const reasons = (only.reason ? [only.reason] : skips).filter((one) => one !== "expired");
  if (!withExpired) return { states: ticked, reasons };
  const takesSkipped = statesWithin(only).includes("skipped") && !ticked.includes("skipped");
  return { states: takesSkipped ? [...ticked, "skipped"] : ticked, reasons: [...reasons, "expired"] };
}

/**
 * `count(selection)` gives a number for each of its states, and `isMost` if there may be fewer.
 * It is called again when `name` changes. `only` has the `state` and the `reason` that the redrive is held to.
 */
export function RedriveForm({ initial, only = {}, mayHaveExpired, name, count, act, children }) {
  const offered = only.reason === "expired" ? [] : statesWithin(only);
  const [states, setStates] = useState(initial.filter((state) => offered.includes(state)));
  const [withExpired, setWithExpired] = useState(false);
  const totalOf = (counts, among = REDRIVE_STATES) => sum(among.map((state) => counts[state] ?? 0));
  const everyMs = (counts) => (totalOf(counts) > 1000 ? 30_000 : 3000);
  const current = useLoad(name, () => count(selection(offered, false, only)), everyMs);
  const all = useLoad(
    `${name} ${states} ${mayHaveExpired}`,
    async () => (mayHaveExpired ? count(selection(states, true, only)) : {}),
    everyMs,
  );
  const error = current.error ?? all.error;
  const [counts, countsWithExpired] = error ? [] : [current.data, all.data];
  const expired = counts && countsWithExpired && Math.max(0, totalOf(countsWithExpired) - totalOf(counts, states));
  const taken = withExpired ? countsWithExpired : counts;
  const total = taken && totalOf(taken, withExpired ? REDRIVE_STATES : states);
  const toggle = (state) =>
    setStates(states.includes(state) ? states.filter((one) => one !== state) : [...states, state]);
  const { redriveMany: verb, redriveStates: labels } = site.words;
  const notYet =
    (!states.length && !withExpired && "Tick what to send.") ||
    (!taken && !error && "Counting…") ||
    (total === 0 && "There is nothing of this kind to send.");
  return html`<${Confirm} verb=${taken ? `${verb} ${taken.isMost ? "up to " : ""}${deliveries(total)}` : verb} notYet=${notYet}
    act=${() => act(selection(states, withExpired, only))}>
    ${children}
    ${offered.map(
      (state) => html`<${Choice} key=${state} checked=${states.includes(state)} onChange=${() => toggle(state)}>
        ${labels[state]}${counts && ` (${number(counts[state])})`}
      <//>`,
    )}
    ${
      mayHaveExpired &&
      html`<${Choice} checked=${withExpired} onChange=${() => setWithExpired(!withExpired)}>
        Also those that have expired${expired !== undefined && ` (${number(expired)})`}
      <//>`
    }
    ${withExpired && html`<${Notice}>They were meant to be dropped if they came too late, so they may no longer be true.<//>`}
    ${error && html`<${Notice}>They could not be counted. ${explain(error)}<//>`}
    ${states.includes("pending") && html`<p class="quiet">A Retry-After and a rate limit still apply.</p>`}
    ${states.includes("unknown") && html`<${DuplicateWarning} />`}
  <//>`;
}

/** A delivery that is pending after a redrive has either failed again, or not had its turn. */
function Outcomes({ of: { state, counts, outcomes } }) {
  const isFailure = ({ state, reason }) => state === "pending" && !WAIT_REASONS.includes(reason);
  const again = sum(outcomes.filter(isFailure).map((one) => one.count));
  const { states } = site.words;
  const tally = [
    [counts.accepted, states.accepted],
    [again, "failed again and will be tried later"],
    [counts.pending - again, "still to be sent"],
    ...["failed", "skipped", "unknown"].map((state) => [counts[state], states[state]]),
  ].filter(([count]) => count > 0);
  const isOver = state === "finished" && counts.pending === again;
  if (!tally.length) return html`<p>${isOver ? "Nothing was left to send." : "Looking for them…"}</p>`;
  return html`
    <p>${isOver ? "Finished" : "So far"}: ${tally.map(([count, name]) => `${number(count)} ${name}`).join(", ")}.</p>
    ${outcomes.length > 0 && html`<ul>${outcomes.map((one) => html`<li>${meaning(one.reason)}: ${deliveries(one.count)}</li>`)}</ul>`}
    ${!isOver && html`<p class="quiet">It goes on if you close this, and the page shows how it went.</p>`}
  `;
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
  if (site.caller.paused_at && !isFinished) return html`<p>It is stored, and waits until sending is resumed.</p>`;
  return html`<${Loaded} of=${redrive}>${(one) => html`<${Outcomes} of=${one} />`}<//>`;
}

function SubscriberForm({ id }) {
  const [span, setSpan] = useState({ since: null, until: null });
  const edit = ({ target }) => setSpan({ ...span, [target.name]: target.value || null });
  const post = (body) => call("POST", path`/subscribers/${id}/redrive`, { ...span, timezone: ZONE, ...body });
  async function count(selected) {
    const { counts, count_is_exact } = await post({ ...selected, dry_run: true });
    return { ...counts, isMost: !count_is_exact };
  }
  return html`<${RedriveForm} initial=${["failed", "pending", "skipped"]} mayHaveExpired name=${JSON.stringify(span)}
    count=${count}
    act=${async (selected) => html`<${Progress} id=${(await post(selected)).id} />`}>
    <label>Due since (${ZONE}), or blank for all<input name="since" type="datetime-local" onChange=${edit} /></label>
    <label>Due before, or blank for now<input name="until" type="datetime-local" onChange=${edit} /></label>
  <//>`;
}

export const unlessDisabled = ({ status }) =>
  status === "disabled" && `The ${site.words.subscriber} is disabled, so nothing would be sent. Enable it first.`;

/** `of` is the loaded subscriber. */
export const RedriveSubscriber = ({ of, ...action }) => html`
  <${Action} of=${of} unless=${unlessDisabled} sends ...${action}><${SubscriberForm} id=${of.data.id} /><//>
`;

// Starting a job, and following it. Nothing starts before a dry run has counted it.
import { Action, Confirm } from "./action.js";
import { call, changed, get, path, useLoad } from "./api.js";
import { counted, deliveries, instant, localInput, number, time, ZONE } from "./format.js";
import { html, useEffect, useState } from "./html.js";
import { Choice, Failure, Loaded, Notice } from "./layout.js";
import { DuplicateWarning, REDRIVE_STATES, selection, unlessDisabled } from "./redrive.js";
import { REPLAYS_AN_HOUR, TENANTS_REPLAY } from "./rules.js";
import { onceOnly } from "./sending.js";
import { may, operatorMay, site } from "./site.js";

const TYPING_MS = 400;
const events = (count) => counted(count, "event");

// `hours` is how far back its form looks at first.
const ACTIONS = {
  cancel: { verb: "Cancel", done: "cancelled", things: events, hours: 1 },
  redrive: { verb: "Redrive", done: "redriven", things: deliveries, hours: 24 },
  replay: { verb: "Send", done: "queued", things: events, hours: 7 * 24 },
};

const size = ({ action, count, count_is_exact }) => (count_is_exact ? "" : "at least ") + ACTIONS[action].things(count);

export function JobProgress({ of: job }) {
  const { action, state, count, count_is_exact, done } = job;
  const isLooking = state === "running" && !count_is_exact;
  const text = isLooking && !count ? "Looking for them…" : `${number(done)} of ${size(job)} ${ACTIONS[action].done}`;
  return html`<div class="progress">
    <progress aria-label="Progress" max=${count || 1} value=${count ? done : Number(state === "finished")}></progress><small>${text}</small>
  </div>`;
}

export const useJob = (id) =>
  useLoad(
    id,
    () => get(path`/jobs/${id}`),
    (job) => (job.state === "running" ? 1000 : 0),
  );

export const StopJob = ({ job: { id, action, state } }) =>
  state === "running" &&
  html`<${Action} label="Stop" title="Stop this ${site.words.job}" look="danger" offered=${(action === "cancel" ? operatorMay : may)("operate")}
    act=${async () => void (await call("POST", path`/jobs/${id}/cancel`))}>
    <p>${action === "cancel" ? "What it has cancelled stays cancelled. The other events are sent after all." : "What it has queued is still sent. It queues no more."}</p>
  <//>`;

/** What there is to say of a job besides its numbers. */
export function jobNote({ action, state }) {
  if (state === "cancelled") return "It was stopped.";
  if (action === "cancel")
    return state === "finished" ? "Finished." : "Their sending stops within seconds. It goes on if you leave.";
  if (site.caller.paused_at) return "Nothing is sent until sending is resumed.";
  const pace = `They are sent at the pace that each ${site.words.subscriber} allows.`;
  return `${state === "finished" ? "Finished." : "It goes on if you leave."} ${pace}`;
}

function Started({ id, link }) {
  const job = useJob(id);
  const state = job.data?.state;
  useEffect(() => void (state === "finished" && changed()), [state]);
  return html`<${Loaded} of=${job}>${(one) => html`
    <${JobProgress} of=${one} /><p>${jobNote(one)}</p>${link && html`<p><a href=${link(id)}>Open the job</a></p>`}`}<//>`;
}

/** Gives the dry run of `body`, once that has stopped changing. */
function useDryRun(body) {
  const [[answer, setAnswer], [round, setRound]] = [useState({}), useState(0)];
  const name = JSON.stringify([body, round]);
  useEffect(() => {
    let isWanted = true;
    async function count() {
      const answer = await call("POST", "/jobs", { ...body, dry_run: true }).then(
        (job) => ({ job }),
        (error) => ({ error }),
      );
      if (isWanted) setAnswer({ name, ...answer });
    }
    const timer = body && setTimeout(count, TYPING_MS);
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [name]);
  return { ...(answer.name === name && answer), again: () => setRound(round + 1) };
}

/** One who types a filter and presses Enter expects its count, and a cancel cannot be undone. */
const keepEnterFromStarting = (event) => void (event.key === "Enter" && event.preventDefault());

function RedriveChoices({ ticked, setTicked }) {
  const toggle = (one) => setTicked(ticked.includes(one) ? ticked.filter((other) => other !== one) : [...ticked, one]);
  const labels = { ...site.words.redriveStates, expired: "Also those that have expired" };
  return html`
    ${[...REDRIVE_STATES, "expired"].map((one) => html`<${Choice} key=${one} checked=${ticked.includes(one)} onChange=${() => toggle(one)}>${labels[one]}<//>`)}
    ${ticked.includes("unknown") && html`<${DuplicateWarning} />`}
  `;
}

/**
 * `fields` has the label of each filter that can be typed, by name. `given` has the filters to start with.
 * `link(id)` gives the address of a job, where it has one.
 */
export function JobForm({ action, fields, given = {}, link, children }) {
  const { verb, hours } = ACTIONS[action];
  const [texts, setTexts] = useState(() => ({
    ...Object.fromEntries(Object.keys(fields).map((name) => [name, given[name] ?? ""])),
    since: localInput(given.since ?? (Date.parse(given.until) || Date.now()) - hours * 3_600_000),
    until: given.until ? localInput(given.until) : "",
  }));
  const [ticked, setTicked] = useState(["failed"]);
  const [withAccepted, setWithAccepted] = useState(false);
  const states = ticked.filter((one) => one !== "expired");
  const body = {
    action,
    ...(action === "replay" && { subscriber: given.subscriber, include_accepted: withAccepted }),
    ...(action === "redrive" && selection(states, ticked.includes("expired"), {})),
    ...Object.fromEntries(Object.keys(fields).map((name) => [name, texts[name].trim() || undefined])),
    since: instant(texts.since),
    until: instant(texts.until),
  };
  const missing =
    (!body.since && "Give the time to start from.") ||
    (action === "replay" && !body.subscriber && "Name the subscriber.") ||
    (action === "redrive" && !ticked.length && "Tick what to send.");
  const { job, error, again } = useDryRun(missing ? null : body);
  const [agreed, setAgreed] = useState(); // to the refusal of a count, which any change of the form replaces
  const isTooMany = !site.caller.tenant && error?.faults?.[0]?.cause.startsWith("takes in too many");
  const notYet =
    missing ||
    (isTooMany && agreed !== error && "Narrow it, or tick the box.") ||
    (error && !isTooMany && "It cannot start until it has been counted.") ||
    (!job && !error && "Counting…") ||
    (job?.count_is_exact && !job.count && `There is nothing to ${verb.toLowerCase()} with these choices.`);

  // The same choices have the same key, so that trying again after a lost answer makes one job.
  const [keys] = useState(new Map());
  async function start() {
    const request = JSON.stringify(body);
    if (!keys.has(request)) keys.set(request, onceOnly());
    const { id } = await call("POST", "/jobs", request, { headers: keys.get(request) });
    return html`<${Started} id=${id} link=${link} />`;
  }
  const input = (name, label, type) => html`<label key=${name}>${label}
    <input name=${name} type=${type} defaultValue=${texts[name]} autocapitalize="off" autocomplete="off"
      onInput=${({ target }) => setTexts((texts) => ({ ...texts, [name]: target.value }))} />
  </label>`;
  return html`<${Confirm} verb=${job && !notYet ? `${verb} ${size(job)}` : verb} notYet=${notYet} act=${start}>
    ${children}
    <div class="fields" onKeyDown=${keepEnterFromStarting}>
      ${input("since", `Published since (${ZONE})`, "datetime-local")}
      ${input("until", "Until, or blank for now", "datetime-local")}
      ${Object.entries(fields).map(([name, label]) => input(name, label))}
    </div>
    ${action === "redrive" && html`<${RedriveChoices} ticked=${ticked} setTicked=${setTicked} />`}
    ${
      action === "replay" &&
      html`<${Choice} checked=${withAccepted} onChange=${() => setWithAccepted(!withAccepted)}>Also those that it has had already<//>
        ${withAccepted && html`<${Notice}>Each copy has a new webhook-id, so the ${site.words.subscriber} will take it for a new event.<//>`}`
    }
    ${action === "replay" && site.caller.tenant && html`<p class="quiet">You can do this ${REPLAYS_AN_HOUR} times an hour, with up to ${events(TENANTS_REPLAY)} each time.</p>`}
    <${Failure} error=${error}>${error?.status !== 422 && html` <button type="button" onClick=${again}>Count again</button>`}<//>
    ${action === "cancel" && !Object.keys(fields).some((name) => body[name]) && html`<${Notice}>With no filter, this takes every tenant's events on every topic.<//>`}
    ${action === "cancel" && given.subscriber && html`<${Notice}>This is not held to ${given.subscriber}, as the list is. An event is cancelled for everyone.<//>`}
    ${isTooMany && html`<${Choice} checked=${agreed === error} onChange=${({ target }) => setAgreed(target.checked && error)}>${verb} them all, without a count<//>`}
    ${job && !notYet && html`<p aria-live="polite">This takes <strong>${size(job)}</strong>. Nothing has been done yet.</p>`}
  <//>`;
}

export const ABOUT_HISTORY =
  "It is sent a copy of each earlier event of the kinds that it takes now, even from before it was added. Events that have expired or been replaced are left out.";

/** `of` is the loaded subscriber. */
export const SendHistory = ({ of, title, link, fields }) => html`
  <${Action} label="Send history" title=${title} wide of=${of} unless=${unlessDisabled} sends>
    <${JobForm} action="replay" fields=${fields} given=${{ subscriber: of.data.id }} link=${link}><p>${ABOUT_HISTORY}</p><//>
  <//>
`;

/** The replays to this subscriber that are under way, among the latest jobs. */
export function Replays({ subscriber }) {
  const isShown = (job) => job.subscriber === subscriber && job.action === "replay" && job.state === "running";
  const load = async () => (await get("/jobs", { limit: 20 })).items.filter(isShown);
  const jobs = useLoad(subscriber, load, (jobs) => (jobs.length ? 2000 : 0)).data ?? [];
  return jobs.map(
    (job) => html`<section key=${job.id}>
      <div class="heading"><h2>Sending its history since ${time(job.since)}</h2><${StopJob} job=${job} /></div>
      <${JobProgress} of=${job} />
    </section>`,
  );
}

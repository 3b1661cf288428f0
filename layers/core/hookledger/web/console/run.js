// One run, and one of its deliveries.
import { call, get, pagesOf, path, screenOf, useLoad, whyEmpty, withQuery } from "./api.js";
import { exportDeliveries } from "./export.js";
import {
  Action,
  Badge,
  Bar,
  counted,
  deliveries,
  DuplicateWarning,
  Facts,
  Find,
  History,
  html,
  isRedrivable,
  Loaded,
  meaning,
  NextAttempt,
  number,
  Pager,
  STATES,
  SubscriberLink,
  Table,
  Tabs,
  Time,
  Title,
  why,
} from "./parts.js";
import { Redrive, REDRIVE_STATES } from "./redrive.js";
import { RunBadges, runLink, runName } from "./runs.js";
import { useEffect, useRef, useState } from "./vendor/hooks.js";

const isOpen = (run) => !run.cancelled && !run.shadow && new Date(run.closes_at) > new Date();
const pace = (live) => (live ? 2000 : 15_000);
const hurt = (chunk) => chunk.counts.failed + chunk.counts.unknown;

/** For the parts that follow the run's counts. The first value to arrive is no change. */
function useWhenChanged(value, act) {
  const last = useRef();
  useEffect(() => {
    if (last.current !== undefined) act?.();
    last.current = value;
  }, [value]);
}

function RedriveRun({ run }) {
  const post = (body) => call("POST", path`/runs/${run.id}/redrive`, body);
  const countOf = async (state) => [state, (await post({ states: [state], dry_run: true })).count];
  return html`<${Redrive} title="Redrive ${runName(run)}" initial=${["failed"]} name=${run.id}
    disabled=${!isOpen(run) || !(run.counts.pending || run.reasons.some(isRedrivable))}
    count=${async () => Object.fromEntries(await Promise.all(REDRIVE_STATES.map(countOf)))}
    act=${async (states) => void (await post({ states }))}>
    <p>Nobody who has accepted it gets it again. The delivery to a subscriber that is still disabled stays as it is.</p>
  <//>`;
}

const Cancel = ({ run }) => html`
  <${Action} label="Cancel run" title="Cancel ${runName(run)}" danger disabled=${run.cancelled || run.state === "finished"}
    verb=${run.planned ? `Cancel ${deliveries(run.counts.pending)}` : "Cancel for everyone"}
    act=${async () => void (await call("POST", path`/runs/${run.id}/cancel`))}>
    <p>What is pending is skipped, and the run can never be redriven. Requests in flight may still arrive.</p>
  <//>
`;

function Export({ run, state }) {
  const [progress, setProgress] = useState({});
  const wanted = useRef(false);
  useEffect(() => () => void (wanted.current = false), []);
  async function start() {
    wanted.current = true;
    setProgress({ rows: 0 });
    const goOn = (rows) => (setProgress({ rows }), wanted.current);
    setProgress(
      await exportDeliveries(run.id, state, goOn).then(
        () => ({}),
        (error) => ({ error }),
      ),
    );
  }
  return progress.rows === undefined
    ? html`<button onClick=${start}>Export ${state ?? "all"} as CSV</button>${progress.error && html`<span role="alert">${progress.error.message}</span>`}`
    : html`<button onClick=${() => (wanted.current = false)}>Stop export (${number(progress.rows)} rows)</button>`;
}

function Chunks({ id, counts }) {
  async function load() {
    const chunks = [];
    for await (const page of pagesOf(path`/runs/${id}/chunks`, {})) chunks.push(...page);
    return chunks;
  }
  const chunks = useLoad(id, load, (chunks) => pace(chunks.some((chunk) => chunk.state !== "finished")));
  useWhenChanged(JSON.stringify(counts), chunks.refresh);
  const link = (chunk) =>
    withQuery(runLink(id), {
      chunk: chunk.number,
      state: hurt(chunk) ? (chunk.counts.failed ? "failed" : "unknown") : null,
    });
  const about = (chunk) =>
    `Chunk ${chunk.number}, ${chunk.first} to ${chunk.last}: ${chunk.state}, ${chunk.counts.pending} pending, ${hurt(chunk)} failed or unknown`;
  const look = (chunk) => (chunk.state !== "finished" ? chunk.state : chunk.counts.accepted ? "done" : "none");
  const legend = {
    done: "done",
    none: "none accepted",
    sending: "sending",
    waiting: "waiting",
    queued: "queued",
    dormant: "not reached",
    "done hurt": "has failures",
  };
  return html`<${Loaded} of=${chunks}>${(chunks) => {
    const worst = chunks
      .filter(hurt)
      .sort((a, b) => hurt(b) - hurt(a))
      .slice(0, 5);
    const done = chunks.filter((chunk) => chunk.state === "finished").length;
    // The squares are for the eye and the mouse. The sentence below says the same, with links for the keyboard.
    return html`
      <div class=${chunks.length > 200 ? "chunks many" : "chunks"} aria-hidden="true">
        ${chunks.map(
          (chunk) => html`<a tabindex="-1" href=${link(chunk)} title=${about(chunk)}
          class="chunk ${look(chunk)} ${hurt(chunk) * 10 >= chunk.counts.total ? "hurt badly" : hurt(chunk) ? "hurt" : ""}"></a>`,
        )}
      </div>
      <p class="legend" aria-hidden="true">${Object.entries(legend).map(([look, name]) => html`<span><i class="chunk ${look}"></i> ${name}</span>`)}</p>
      <p>${number(done)} of ${counted(chunks.length, "chunk")} finished.${worst.length > 0 && " Most failures: "}
        ${worst.map((chunk, n) => html`${n > 0 && ", "}<a href=${link(chunk)} title=${about(chunk)}>chunk ${chunk.number}</a> (${hurt(chunk)})`)}</p>
    `;
  }}<//>`;
}

function Deliveries({ id, counts, query: { state, subscriber, chunk, cursor } }) {
  const query = { state, subscriber, chunk, cursor };
  const page = useLoad(JSON.stringify(query), () => screenOf(path`/runs/${id}/deliveries`, query, 25));
  useWhenChanged(JSON.stringify(counts), page.refresh);
  const at = runLink(id);
  const empty = subscriber
    ? `“${subscriber}” has no such delivery in this run. An id must match exactly.`
    : "There is no such delivery.";
  return html`
    <div class="heading">
      <${Tabs} label="State" chosen=${state} choices=${{ "": "All", ...Object.fromEntries(STATES.map((one) => [one, one[0].toUpperCase() + one.slice(1)])) }}
        link=${(state) => withQuery(at, { state, chunk })} />
      <${Find} label="Subscriber id" value=${subscriber} link=${(subscriber) => withQuery(at, { subscriber })} />
    </div>
    ${chunk && html`<p>Only chunk ${chunk}. <a href=${withQuery(at, { state })}>Show all chunks</a></p>`}
    <${Loaded} of=${page}>${(page) => html`
      <${Table} items=${page.items} empty=${whyEmpty(page, empty)} columns=${{
        Subscriber: (one) => html`<a href="${at}/${encodeURIComponent(one.subscriber)}">${one.subscriber}</a>`,
        State: (one) => html`<${Badge} state=${one.state} />`,
        Reason: why,
        Attempts: (one) => one.attempts,
        "Next attempt": (one) => one.next_attempt_at && html`<${NextAttempt} of=${one} />`,
      }} />
      <${Pager} page=${page} at=${at} query=${query} />`}<//>
  `;
}

function BodyText({ id }) {
  const loaded = useLoad(
    id,
    () => get(path`/runs/${id}/body`),
    () => 0,
  );
  return html`<${Loaded} of=${loaded}>${({ body }) => html`<pre tabindex="0">${body}</pre>`}<//>`;
}

function Body({ id }) {
  const [open, setOpen] = useState(false);
  return html`<details onToggle=${(event) => setOpen(event.target.open)}>
    <summary>What subscribers are sent</summary>${open && html`<${BodyText} id=${id} />`}
  </details>`;
}

const Summary = ({ run }) => html`
  <${Facts} of=${{
    Topic: html`<a href=${withQuery("#/runs", { topic: run.topic })}>${run.topic}</a>`,
    Type: run.type,
    Due: html`<${Time} at=${run.due_at} />`,
    Expires: run.expires_at && html`<${Time} at=${run.expires_at} />`,
    Guarantee: run.guarantee.replaceAll("_", " "),
    Cohort: run.cohort && `${run.cohort.percent}% and ${number(run.cohort.subscribers.length)} named`,
  }} />
  ${
    run.planned
      ? html`
    <${Bar} counts=${run.counts} />
    <ul class="counts">
      <li><strong>${number(run.counts.total)}</strong> in all</li>
      ${STATES.map((state) => html`<li><a href=${withQuery(runLink(run.id), { state })}><i class="dot ${state}"></i> <strong>${number(run.counts[state])}</strong> ${state}</a></li>`)}
    </ul>`
      : html`<p class="quiet empty">${run.state === "scheduled" ? "The audience is chosen when the run is due." : "Choosing the audience…"}</p>`
  }
`;

export function Run({ ids: [id], query }) {
  const loaded = useLoad(
    id,
    () => get(path`/runs/${id}`),
    (run) => pace(run.state === "running"),
  );
  const run = loaded.data;
  if (loaded.error && !run) return html`<${Title}>Run<//><${Loaded} of=${loaded} />`;
  // The three parts load side by side, so the deliveries do not wait for a large run to be counted.
  return html`
    <div class="heading">
      <${Title} text=${run ? runName(run) : "Run"}>${run ? html`${runName(run)} <${RunBadges} run=${run} />` : "Run"}<//>
      ${run && html`<div class="actions"><${RedriveRun} run=${run} /><${Cancel} run=${run} /><${Export} run=${run} state=${query.state} /></div>`}
    </div>
    <section><${Loaded} of=${loaded}>${(run) => html`<${Summary} run=${run} />`}<//></section>
    <div class="pair">
      <section><h2>Chunks</h2><${Chunks} id=${id} counts=${run?.counts} /></section>
      <section>
        <h2>Why not accepted</h2>
        ${
          run &&
          html`<${Table} items=${run.reasons} empty="Nothing has failed or been skipped." columns=${{
            Reason: (one) => meaning(one.reason),
            State: (one) => html`<${Badge} state=${one.state} />`,
            Count: (one) => html`<a href=${withQuery(runLink(id), { state: one.state })}>${number(one.count)}</a>`,
          }} />`
        }
      </section>
    </div>
    <section><h2>Deliveries</h2><${Deliveries} id=${id} counts=${run?.counts} query=${query} /></section>
    <section><${Body} id=${id} /></section>
  `;
}

export function Delivery({ ids: [id, subscriber] }) {
  const run = useLoad(
    id,
    () => get(path`/runs/${id}`),
    () => 0,
  ).data;
  const loaded = useLoad(
    subscriber,
    () => get(path`/runs/${id}/deliveries/${subscriber}`),
    (one) => pace(one.state === "pending") / 2,
  );
  const delivery = loaded.data;
  const redrive = async () =>
    void (await call("POST", path`/runs/${id}/redrive`, { subscribers: [subscriber], states: [delivery.state] }));
  return html`
    <p class="crumb"><a href=${runLink(id)}>← ${run ? runName(run) : "The run"}</a></p>
    <div class="heading">
      <${Title} text="Delivery to ${subscriber}">Delivery to ${subscriber} ${delivery && html`<${Badge} state=${delivery.state} />`}<//>
      ${
        delivery &&
        run &&
        html`
        <${Action} label="Redrive" title="Redrive to ${subscriber}" verb="Redrive 1 delivery" disabled=${!isOpen(run) || !isRedrivable(delivery)} act=${redrive}>
          <p>It is sent again with the same webhook-id. If the subscriber is disabled, enable it first. A Retry-After and a rate limit still apply.</p>
          ${delivery.state === "unknown" && html`<${DuplicateWarning} />`}
        <//>`
      }
    </div>
    <${Loaded} of=${loaded}>${(delivery) => html`
      <section><${Facts} of=${{
        Subscriber: html`<${SubscriberLink} id=${subscriber} />`,
        Why: why(delivery),
        "Next attempt": delivery.state === "pending" && html`<${NextAttempt} of=${delivery} />`,
        "webhook-id": html`<code>${delivery.webhook_id}</code>`,
      }} /></section>
      <section><h2>Attempts</h2><${History} entries=${delivery.history} /></section>`}<//>
  `;
}

// How a program polls for a subscriber's webhooks, and polling for a test event in the page.
import { call, changed, path, screenOf } from "./api.js";
import { isPolled } from "./destinations.js";
import { html, useState } from "./html.js";
import { Choice, Copyable, Failure, Notice } from "./layout.js";
import { site } from "./site.js";

const LOOKED_AT = 100; // of what is waiting
const LEASE_SECONDS = 5;

function command(id, verb, body) {
  const url = new URL(path`../v1/subscribers/${id}/${verb}`, location).href.replaceAll("'", "%27");
  return `curl -X POST '${url}' \\\n  -H "Authorization: Bearer $API_KEY" \\\n  -d '${body}'`;
}

export const Polling = ({ of }) =>
  isPolled(of) &&
  html`<section aria-label="How to poll">
    <h2>How to poll</h2>
    <p>${site.words.pollingKey}</p>
    <p>Ask for the webhooks that are waiting. The answer comes at once, so wait a few seconds after one that is empty.</p>
    <${Copyable} text=${command(of.id, "poll", '{"limit": 100, "lease_seconds": 60}')} name="poll command" />
    <p>Each of its <code>items</code> has a <code>webhook_id</code>, and the <code>headers</code> and <code>body</code> that a request would have had. Acknowledge those that you have handled. The others are offered again when the lease ends.</p>
    <${Copyable} text=${command(of.id, "ack", '{"webhook_ids": ["WEBHOOK_ID"]}')} name="acknowledge command" />
  </section>`;

const asText = ({ headers, body }) => [...Object.entries(headers).map((one) => one.join(": ")), "", body].join("\n");

/** A poll takes whatever waits, so it asks before it takes a real webhook. It never acknowledges one. */
export function PollForTest({ of: { subscriber: id, state, webhook_id } }) {
  const [{ isBusy, mustAsk, offer, isMissed, error }, setState] = useState({});
  const [mayTakeReal, setMayTakeReal] = useState(false);
  async function poll() {
    const waiting = await screenOf(path`/subscribers/${id}/deliveries`, { state: "pending" }, LOOKED_AT);
    if (!mayTakeReal && (waiting.next || waiting.items.some((one) => !one.test))) return { mustAsk: true };
    const asked = { limit: Math.max(1, waiting.items.length), lease_seconds: LEASE_SECONDS };
    const { items } = await call("POST", path`/subscribers/${id}/poll`, asked);
    const tests = items.filter((one) => one.headers["webhook-test"]).map((one) => one.webhook_id);
    if (tests.length) await call("POST", path`/subscribers/${id}/ack`, { webhook_ids: tests });
    changed();
    const offer = items.find((one) => one.webhook_id === webhook_id);
    return { offer, isMissed: !offer };
  }
  async function click() {
    if (isBusy) return;
    setState({ isBusy: true });
    setState(await poll().catch((error) => ({ error })));
  }
  if (offer)
    return html`<p>This is what the poll gave. It has been acknowledged.</p><${Copyable} text=${asText(offer)} name="webhook" />`;
  return (
    state === "pending" &&
    html`
    <p>Have the program poll for it, or do that here. This page acknowledges only test events.</p>
    ${mustAsk && html`<${Notice}>Real webhooks are waiting too, so nothing was polled. A poll here keeps them from the program for ${LEASE_SECONDS} seconds, and one that is sent at most once is then never offered again.<//>`}
    ${(mustAsk || mayTakeReal) && html`<${Choice} checked=${mayTakeReal} onChange=${() => setMayTakeReal(!mayTakeReal)}>Poll the real ones too<//>`}
    ${isMissed && html`<${Notice}>The poll did not give it. Another program may have it, or others may be ahead of it.<//>`}
    <${Failure} error=${error} />
    <button type="button" aria-disabled=${isBusy && "true"} onClick=${click}>Poll and acknowledge it</button>`
  );
}

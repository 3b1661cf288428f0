// How a program polls for a subscriber's webhooks, and polling for a test event in the page.
import { call, changed, path } from "./api.js";
import { isPolled } from "./destinations.js";
import { html, useState } from "./html.js";
import { Copyable, Failure, Notice } from "./layout.js";
import { site } from "./site.js";

const MOST_POLLS = 4; // as one can come back empty while other deliveries wait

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

/** Gives the offer of this test event. Earlier ones are acknowledged with it, or they would fail. */
async function pollForTest({ subscriber: id, webhook_id }) {
  for (let polls = 0; polls < MOST_POLLS; polls++) {
    const { items } = await call("POST", path`/subscribers/${id}/poll`, { tests_only: true });
    const webhook_ids = items.map((one) => one.webhook_id);
    if (items.length) await call("POST", path`/subscribers/${id}/ack`, { webhook_ids });
    if (webhook_ids.includes(webhook_id)) return items[webhook_ids.indexOf(webhook_id)];
    await new Promise((resolve) => setTimeout(resolve, 500));
  }
}

/** `of` is the delivery of a test event. */
export function PollForTest({ of }) {
  const [{ isBusy, offer, isMissed, error }, setState] = useState({});
  async function click() {
    if (isBusy) return;
    setState({ isBusy: true });
    setState(
      await pollForTest(of).then(
        (offer) => ({ offer, isMissed: !offer }),
        (error) => ({ error }),
      ),
    );
    changed();
  }
  if (offer)
    return html`<p>This is what the poll gave. It has been acknowledged.</p><${Copyable} text=${asText(offer)} name="webhook" />`;
  return (
    of.state === "pending" &&
    html`
    <p>Have the program poll for it, or do that here. This page takes only test events, and leaves real ones waiting.</p>
    ${isMissed && html`<${Notice}>The poll did not give it. A program may have it on lease.<//>`}
    <${Failure} error=${error} />
    <button type="button" aria-disabled=${isBusy && "true"} onClick=${click}>Poll and acknowledge it</button>`
  );
}

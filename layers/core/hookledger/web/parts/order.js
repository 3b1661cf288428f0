// What holds a key up for a subscriber that takes its versions in order, and giving up on one delivery.
import { Action } from "./action.js";
import { call, path, screenOf, useLoad } from "./api.js";
import { isBehind, meaning, nextAttempt, why } from "./deliveries.js";
import { counted, number } from "./format.js";
import { html } from "./html.js";
import { Facts } from "./layout.js";
import { useDelivery } from "./sending.js";
import { site } from "./site.js";

const LOOKED_AT = 100; // of the latest pending deliveries
const KEYS_SHOWN = 5;
const VERSIONS_NAMED = 5;

/** The ids of one key's runs differ only in their last part, which is the version. */
const runAhead = (run, version) => run.replace(/\d+$/, version);

const canBeSkipped = ({ state }) => state === "pending" || state === "failed";

/** `of` is what `useDelivery` gave. The page of one that is held up also has the Skip of the version ahead. */
export function Skip({ of, label = isBehind(of.data.delivery) ? "Skip this one" : "Skip" }) {
  const { route, source, delivery, subscriber } = of.data;
  const unless = (now) =>
    !canBeSkipped(now.delivery) && `There is nothing to skip, as it is now ${site.words.states[now.delivery.state]}.`;
  const act = async () => void (await call("POST", route + path`/deliveries/${delivery.subscriber}/skip`));
  return html`<${Action} label=${label} title="Skip version ${source.version} of ${source.key}" verb="Skip for good" look="danger"
    hidden=${!canBeSkipped(delivery) || source.test} of=${of} unless=${unless} act=${act}>
    <p>It is never sent to this ${site.words.subscriber} again, and that cannot be undone. A request in flight may still arrive.</p>
    ${subscriber?.ordered && delivery.state === "pending" && html`<p>Later versions no longer wait for it.</p>`}
  <//>`;
}

/** The runs that others wait for, each with those others. The one with most behind it comes first. */
function linesOf(waiting) {
  const lines = new Map();
  for (const one of waiting.filter(isBehind)) {
    const ahead = runAhead(one.run, one.waiting_for_version);
    lines.set(ahead, (lines.get(ahead) ?? new Map()).set(one.run, one));
  }
  return [...lines]
    .map(([ahead, behind]) => ({ ahead, behind: [...behind.values()].sort((a, b) => a.version - b.version) }))
    .sort((a, b) => b.behind.length - a.behind.length || a.ahead.localeCompare(b.ahead));
}

function Behind({ of, isAll, link }) {
  const named = of.slice(0, VERSIONS_NAMED);
  return html`${isAll ? "" : "At least "}${counted(of.length, "later version")}:${" "}
    ${named.map((one, n) => html`${n > 0 && ", "}<a href=${link(one.run)} aria-label="Version ${one.version}">${one.version}</a>`)}
    ${of.length > named.length && ` and ${number(of.length - named.length)} more`}`;
}

/** A version that has not failed is on its way, so it is not shown. Its own page has all but what is behind it. */
function HeldKey({ subscriber, ahead, behind, isAll, isOwnPage, link }) {
  const loaded = useDelivery(ahead, subscriber);
  const { source, delivery } = loaded.data ?? {};
  if (delivery?.state !== "pending" || !delivery.attempts) return null;
  const name = `${source.key} is held up`;
  const later = html`<${Behind} of=${behind} isAll=${isAll} link=${link} />`;
  if (isOwnPage)
    return html`<section class="held-key" aria-label=${name}><h2>${name}</h2><${Facts} of=${{ "Behind this": later }} /></section>`;
  return html`<section class="held-key" aria-label=${name}>
    <div class="heading"><h2>${name}</h2><div class="actions"><${Skip} of=${loaded} label="Skip version ${source.version}" /></div></div>
    <${Facts} of=${{
      "Held up by": html`<a href=${link(ahead)}>Version ${source.version}</a>, after ${counted(delivery.attempts, "attempt")}`,
      "Last failure": meaning(delivery.reason, delivery),
      Why: delivery.waiting_for && why(delivery),
      "Its next attempt": nextAttempt(delivery),
      "Behind it": later,
      "What to do": site.words.advice?.(delivery, loaded.data.subscriber),
    }} />
  </section>`;
}

/** With a loaded delivery as `around`, only the line that it is in. `link(run)` gives a delivery's address. */
export function HeldKeys({ subscriber, around, link }) {
  const isWanted = Boolean(subscriber?.ordered) && (!around || around.delivery.state === "pending");
  const load = async () =>
    isWanted
      ? screenOf(path`/subscribers/${subscriber.id}/deliveries`, { state: "pending" }, LOOKED_AT)
      : { items: [] };
  const { data } = useLoad(`${subscriber?.id} ${isWanted}`, load, isWanted ? 10_000 : 0);
  if (!data) return null;
  const own = around && { ...around.delivery, run: around.source.id, version: around.source.version };
  const hasOwn = ({ ahead, behind }) => ahead === own.run || behind.some((one) => one.run === own.run);
  const lines = own ? linesOf([...data.items, own]).filter(hasOwn) : linesOf(data.items);
  return lines.slice(0, KEYS_SHOWN).map(
    (line) => html`<${HeldKey} key=${line.ahead} subscriber=${subscriber.id} ...${line} isAll=${!data.next}
        isOwnPage=${line.ahead === own?.run} link=${link} />`,
  );
}

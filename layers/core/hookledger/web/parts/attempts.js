// Searching the attempts of a tenant or a subscriber.
import { withQuery } from "./api.js";
import { meaning, Outcome } from "./deliveries.js";
import { capital, duration, time } from "./format.js";
import { html } from "./html.js";
import { Chips, Find, List, Tabs, TIMES } from "./lists.js";
import { site } from "./site.js";

export const ATTEMPT_FIELDS = { type: { label: "Event type" }, webhook_id: { label: "webhook-id" }, ...TIMES };

export function attemptFilters({ tenant, subscriber, since, until, outcome, type, webhook_id }) {
  return { tenant, subscriber, since, until, outcome, type, webhook_id };
}

/** `columns` say what was sent and to whom. `fields` are any more for `Find`, and `chips` any more for `Chips`. */
export function FoundAttempts({ query, columns, fields, chips }) {
  const filters = attemptFilters(query);
  const { tenant, subscriber, outcome, ...others } = filters;
  const link = (change) => withQuery("#/attempts", { ...filters, ...change });
  const choices = { "": "All", accepted: capital(site.words.states.accepted), failed: "Failed" };
  const whose = subscriber ? { subscriber, tenant: null } : { tenant: tenant || site.caller.tenant.id };
  const isNarrowed = outcome || Object.values(others).some(Boolean);
  return html`<${List} label="Attempts" route="/attempts" filters=${{ ...filters, ...whose }} at="#/attempts" query=${query}
    everyMs=${30_000} empty=${isNarrowed ? "No attempt passes these filters." : "Nothing has been sent yet."}
    columns=${{
      ...columns,
      At: (one) => time(one.at),
      Outcome: (one) =>
        html`<span><${Outcome} of=${one} />${one.attempt > 1 && html`<small class="quiet">attempt ${one.attempt}</small>`}</span>`,
      Why: (one) => meaning(one.reason),
      "Reply time": (one) => one.duration_ms !== null && duration(one.duration_ms),
    }}>
    <${Tabs} label="Outcome" choices=${choices} chosen=${outcome} link=${(outcome) => link({ outcome })} />
    <${Find} fields=${{ ...fields, ...ATTEMPT_FIELDS }} values=${filters} link=${link} />
    <${Chips} of=${{ ...chips, ...others }} link=${link} />
  <//>`;
}

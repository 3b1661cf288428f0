// The dialog that redrives a run or a subscriber. Its counts come from dry runs, made when it opens.
import { useLoad } from "./api.js";
import { Action, deliveries, DuplicateWarning, html, number, REDRIVABLE_SKIPS_LABEL } from "./parts.js";
import { useEffect, useState } from "./vendor/hooks.js";

const LABELS = {
  failed: "Failed",
  pending: "Pending, tried now instead of later",
  skipped: REDRIVABLE_SKIPS_LABEL,
  unknown: "Unknown",
};
export const REDRIVE_STATES = Object.keys(LABELS);

function Counting({ name, count, onCounted }) {
  const { data, error } = useLoad(name, count, () => 0);
  useEffect(() => (onCounted({ counts: data, error }), () => onCounted({})), [data, error]);
  return error && html`<p class="notice">They could not be counted. ${error.message}</p>`;
}

/** `count()` gives a number for each state, and is called again when `name` changes. */
export function Redrive({ title, disabled, initial, name, count, act, children }) {
  const [states, setStates] = useState(initial);
  const [{ counts, error }, setCounted] = useState({});
  const total = counts && states.reduce((sum, state) => sum + counts[state], 0);
  const toggle = (state) =>
    setStates(states.includes(state) ? states.filter((one) => one !== state) : [...states, state]);
  return html`<${Action} label="Redrive" title=${title} disabled=${disabled} act=${() => act(states)}
    verb=${counts ? `Redrive ${deliveries(total)}` : "Redrive"} ready=${error ? states.length > 0 : total > 0}>
    ${children}
    ${Object.entries(LABELS).map(
      ([state, label]) => html`
      <label class="choice"><input type="checkbox" checked=${states.includes(state)} onChange=${() => toggle(state)} /> ${label}${counts && ` (${number(counts[state])})`}</label>`,
    )}
    <${Counting} name=${name} count=${count} onCounted=${setCounted} />
    ${states.includes("pending") && html`<p class="quiet">A Retry-After and a rate limit still apply.</p>`}
    ${states.includes("unknown") && html`<${DuplicateWarning} />`}
  <//>`;
}

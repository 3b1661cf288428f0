// A list with its filters and its pages. They are all in the address, so that it can be shared.
import { screenOf, useLoad, withQuery } from "./api.js";
import { instant, localInput } from "./format.js";
import { html, useEffect, useLayoutEffect, useRef } from "./html.js";
import { Loaded, Table } from "./layout.js";

const earlierCursors = new Map(); // by the cursor that followed. The API's lists go only forwards.

/** What to say of a screen with no items. `none` is true only if the whole list was read. */
export function whyEmpty(screen, none) {
  if (screen.next) return "None found so far, but the list goes on.";
  return screen.continued ? "There are no more." : none;
}

function Pager({ label, cursor, next, link }) {
  if (next) earlierCursors.set(next, cursor ?? "");
  if (!next && !cursor) return null;
  const earlier = cursor && earlierCursors.get(cursor);
  return html`<nav class="pager" aria-label="Pages of ${label}">
    ${cursor && html`<a href=${link(null)}>First page</a>`}
    ${earlier !== undefined && html`<a href=${link(earlier)}>Previous page</a>`}
    ${next && html`<a href=${link(next)}>Next page</a>`}
  </nav>`;
}

/**
 * Lists `route` with `filters`. The view's address is `at` with `query`, in which `cursor` names this list's page.
 * Its children are its controls. A change of `version` makes it load again at once.
 */
export function List({ label, route, filters, order, size = 25, everyMs, version, columns, empty, ...view }) {
  const { at, query, cursor: cursorName = "cursor", children } = view;
  const asked = { ...filters, cursor: query[cursorName] };
  const name = route + JSON.stringify(asked);
  const screen = useLoad(name, () => screenOf(route, asked, size, order), everyMs);
  useEffect(() => void screen.refresh?.(), [version]);

  // A link elsewhere on the page can change the list, and a link to another page is gone once it is followed.
  const [list, controls, shown, isSought] = [useRef(), useRef(), useRef(name), useRef()];
  useLayoutEffect(() => {
    isSought.current = shown.current !== name;
    if (isSought.current && !controls.current?.contains(document.activeElement)) {
      list.current.focus({ preventScroll: true });
      list.current.scrollIntoView({ block: "start" });
    }
    shown.current = name;
  }, [name]);
  // On a small screen, the controls can leave no room for what they have found.
  useLayoutEffect(() => {
    const first = isSought.current && list.current.querySelector("tbody tr, .empty, [role=alert]");
    if (!first) return;
    isSought.current = false;
    first.scrollIntoView({ block: "nearest" });
  });

  const link = (cursor) => withQuery(at, { ...query, [cursorName]: cursor });
  return html`<section ref=${list} class="list" tabindex="-1" aria-label=${label}>
    ${children && html`<div ref=${controls} class="controls">${children}</div>`}
    <${Loaded} of=${screen}>${(screen) => html`<${Table} items=${screen.items} columns=${columns} empty=${whyEmpty(screen, empty)} />`}<//>
    <${Pager} label=${label.toLowerCase()} cursor=${asked.cursor} next=${screen.data?.next} link=${link} />
  </section>`;
}

export const Tabs = ({ label, choices, chosen, link }) => html`
  <nav class="tabs" aria-label=${label}>
    ${Object.entries(choices).map(([value, name]) => html`<a href=${link(value)} aria-current=${value === (chosen ?? "") ? "true" : undefined}>${name}</a>`)}
  </nav>
`;

/** For `Find`. An address has them as instants, so that it means the same in any zone. */
export const TIMES = { since: { label: "Since", isTime: true }, until: { label: "Until", isTime: true } };

const shortTime = (at) => new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** Shows each of these filters that is set, as a link that clears it. `labels` has words for any value that is a code. */
export function Chips({ of, labels = {}, link }) {
  const set = Object.entries({ ...of, ...labels })
    .filter(([name]) => of[name])
    .map(([name, value]) => [name, name.replace("_", "-"), TIMES[name] ? shortTime(value) : value]);
  return (
    set.length > 0 &&
    html`<p class="chips">
    ${set.map(([name, word, value]) => html`<a key=${name} href=${link({ [name]: null })} aria-label="Clear the ${word} ${value}">Only ${word} <strong>${value}</strong> ✕</a>`)}
  </p>`
  );
}

/** `fields` has the `label` of each box, by name, and `isTime` if it takes a time. `link(texts)` gives the address to go to. */
export function Find({ fields, values = {}, link, verb = "Find", required }) {
  const form = useRef();
  const names = Object.keys(fields);
  const shown = (name) => (values[name] && fields[name].isTime ? localInput(values[name]) : (values[name] ?? ""));
  function typed(name) {
    const text = form.current.elements[name].value.trim();
    if (!fields[name].isTime) return text;
    return text === shown(name) ? values[name] : instant(text); // an hour can come twice, as the clocks change
  }
  useLayoutEffect(
    () => names.forEach((name) => (form.current.elements[name].value = shown(name))),
    names.map((name) => values[name]),
  );
  function find(event) {
    event.preventDefault();
    location.hash = link(Object.fromEntries(names.map((name) => [name, typed(name)])));
  }
  const times = names.filter((name) => fields[name].isTime);
  const timeBox = (name) =>
    html`<label key=${name}><span>${fields[name].label}</span><input name=${name} type="datetime-local" /></label>`;
  function box(name) {
    const { label } = fields[name];
    return html`<input key=${name} name=${name} type="search" aria-label=${label} placeholder=${label} required=${required} autocapitalize="off" />`;
  }
  const button = html`<button>${verb}</button>`;
  return html`<form ref=${form} class=${names.length > 1 ? "find several" : "find"} role="search" aria-label=${verb} onSubmit=${find}>
    ${names.filter((name) => !fields[name].isTime).map(box)}
    ${times.length ? html`<div class="times">${times.map(timeBox)}${button}</div>` : button}
  </form>`;
}

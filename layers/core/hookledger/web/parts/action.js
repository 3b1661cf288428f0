// A button that opens a dialog, and the form in that dialog which confirms.
import { changed } from "./api.js";
import { fieldOf } from "./errors.js";
import { createContext, html, useContext, useEffect, useLayoutEffect, useRef, useState } from "./html.js";
import { Failure, Notice } from "./layout.js";
import { may, site } from "./site.js";

const Opened = createContext();

/**
 * `of` is what `useLoad` gave of the thing that it acts on.
 * `unless(data)` gives the reason why it cannot be done, if there is one.
 * `same(data)` gives what must not change while the dialog is open.
 * With `act`, the children are put in a `Confirm`. Without it, they have their own, or need none.
 *
 * The dialog keeps the properties that it opened with, so a change behind it can stop it but cannot redirect it.
 */
export function Action(properties) {
  const { label, offered = may("operate"), hidden, look, of, unless } = properties;
  const [shown, setShown] = useState();
  const reason = unless?.(of?.data) || undefined;
  // It is not `disabled`, so that it keeps the focus, and a click or a tap can ask for the reason.
  return (
    offered &&
    html`
    ${!hidden && html`<button type="button" class=${look} aria-disabled=${reason && "true"} title=${reason} onClick=${() => setShown(properties)}>${label}</button>`}
    ${shown && html`<${Dialog} shown=${shown} of=${of} onClose=${() => setShown()} />`}
  `
  );
}

function Dialog({ shown, of, onClose }) {
  const { label, title = label, verb = label, look, unless, same, act, sends, wide, children } = shown;
  const dialog = useRef();
  const [{ busy, error, isUnsure, result }, setState] = useState({}); // `busy` is "looking", and then "acting"
  useLayoutEffect(() => dialog.current.showModal(), []);
  useLayoutEffect(() => void (result && dialog.current.querySelector("[role=status]").focus()), [result]);

  const hasChanged = (data) => same && same(data) !== same(shown.of.data);
  const obstacleIn = (data) =>
    unless?.(data) || (hasChanged(data) && "It has changed since this opened. Close this, and look again.");
  const close = () => dialog.current?.close();

  /** `act()` may give something to show afterwards. */
  async function carryOut(act) {
    setState({ busy: "looking" });
    const now = await of?.refresh();
    if (!dialog.current?.open) return; // it was called off
    if (now?.error || obstacleIn(now?.data)) return setState({ error: now?.error });
    setState({ busy: "acting" });
    try {
      const result = await act();
      if (result) setState({ result });
      else close();
    } catch (error) {
      setState({ error, isUnsure: !error.status || (error.status >= 500 && !error.faults.length) });
    }
    changed();
  }

  const obstacle = !busy && obstacleIn(of?.data);
  const closing = html`<div class="actions"><button type="button" onClick=${close}>Close</button></div>`;
  function content() {
    if (result) return html`<div role="status" tabindex="-1">${result}</div>${closing}`;
    if (obstacle && unless?.(shown.of?.data)) return html`<${Notice}>${obstacle}<//>${closing}`;
    if (!act) return children;
    return html`<${Confirm} verb=${typeof verb === "function" ? verb(of.data) : verb} act=${act}>${children}<//>`;
  }
  // A request cannot be called back, and its answer may be a refusal, or a key that is shown only once.
  const mustStay = busy === "acting";
  return html`<dialog ref=${dialog} class=${wide && "wide"} aria-label=${title} onClose=${onClose}
    closedby=${mustStay ? "none" : undefined} onCancel=${(event) => mustStay && event.preventDefault()}>
    <h2>${title}</h2>
    <${Opened.Provider} value=${{ busy, mustStay, error, isUnsure, obstacle, look, sends, carryOut, close }}>${content()}<//>
  </dialog>`;
}

/** The dialog's error, if it is about this field. Shown in a `.field`, it is not shown at the foot of the form. */
export function useRefusalOf(name) {
  const { error } = useContext(Opened);
  return fieldAtFault(error) === name && error;
}

const fieldAtFault = (error) => error?.faults?.[0] && fieldOf(error.faults[0]).replace(/\W\d+\W?$/, "");

/** Marks the control that is named as the field at fault, and brings the refusal on screen. Gives what unmarks it. */
function pointOut(form, error) {
  const control = [...form.elements].find((one) => one.name === fieldAtFault(error));
  control?.setAttribute("aria-invalid", "true");
  control?.focus({ preventScroll: true });
  const said = form.querySelector(".bad[role=alert]");
  (said?.closest(".field") ?? said)?.scrollIntoView({ block: "nearest" });
  return () => control?.removeAttribute("aria-invalid");
}

/** `act(form)` does the work. While there is a `notYet`, it says why the work cannot be done. */
export function Confirm({ verb, act, notYet, children }) {
  const { busy, mustStay, error, isUnsure, obstacle, look, sends, carryOut, close } = useContext(Opened);
  const form = useRef();
  useEffect(() => error && pointOut(form.current, error), [error]); // after the fields have shown it
  const isStopped = Boolean(busy || obstacle || notYet);
  function submit(event) {
    event.preventDefault();
    const values = new FormData(form.current);
    if (!isStopped) carryOut(() => act(values));
  }
  return html`<form ref=${form} onSubmit=${submit}>
    ${children}
    ${sends && site.caller.paused_at && html`<${Notice}>Sending is paused, so this waits until it is resumed.<//>`}
    ${obstacle ? html`<p class="notice" role="alert">${obstacle}</p>` : notYet && html`<p class="quiet">${notYet}</p>`}
    <${Failure} error=${error}>${isUnsure && " It may have been done all the same."}<//>
    <div class="actions">
      <span class="quiet" aria-live="polite">${busy && "Working…"}</span>
      <button type="button" aria-disabled=${mustStay ? "true" : undefined} onClick=${() => mustStay || close()}>Close</button>
      <button class=${look === "danger" ? "primary danger" : "primary"} aria-disabled=${isStopped ? "true" : undefined}>${verb}</button>
    </div>
  </form>`;
}

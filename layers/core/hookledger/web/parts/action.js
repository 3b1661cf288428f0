// A button that opens a dialog, and the form in that dialog which confirms.
import { changed } from "./api.js";
import { createContext, html, useContext, useLayoutEffect, useRef, useState } from "./html.js";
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
    <button type="button" hidden=${hidden} class=${look} aria-disabled=${reason && "true"} title=${reason} onClick=${() => setShown(properties)}>${label}</button>
    ${shown && html`<${Dialog} shown=${shown} of=${of} onClose=${() => setShown()} />`}
  `
  );
}

function Dialog({ shown, of, onClose }) {
  const { label, title = label, verb = label, look, unless, same, act, sends, wide, children } = shown;
  const dialog = useRef();
  const [{ busy, error, result }, setState] = useState({});
  useLayoutEffect(() => dialog.current.showModal(), []);
  useLayoutEffect(() => void (result && dialog.current.querySelector("[role=status]").focus()), [result]);

  const hasChanged = (data) => same && same(data) !== same(shown.of.data);
  const obstacleIn = (data) =>
    unless?.(data) || (hasChanged(data) && "It has changed since this opened. Close this, and look again.");
  const close = () => dialog.current?.close();

  /** `act()` may give something to show afterwards. */
  async function carryOut(act) {
    setState({ busy: true });
    try {
      const now = await of?.refresh();
      if (now?.error) throw now.error;
      if (obstacleIn(now?.data)) return setState({});
      const result = await act();
      if (result) setState({ result });
      else close();
    } catch (error) {
      setState({ error });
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
  return html`<dialog ref=${dialog} class=${wide && "wide"} aria-label=${title} onClose=${onClose}>
    <h2>${title}</h2>
    <${Opened.Provider} value=${{ busy, error, obstacle, look, sends, carryOut, close }}>${content()}<//>
  </dialog>`;
}

/** `act(form)` does the work. While there is a `notYet`, it says why the work cannot be done. */
export function Confirm({ verb, act, notYet, children }) {
  const { busy, error, obstacle, look, sends, carryOut, close } = useContext(Opened);
  const isStopped = Boolean(busy || obstacle || notYet);
  function submit(event) {
    event.preventDefault();
    const form = new FormData(event.target);
    if (!isStopped) carryOut(() => act(form));
  }
  return html`<form onSubmit=${submit}>
    ${children}
    ${sends && site.caller.paused_at && html`<${Notice}>Sending is paused, so this waits until it is resumed.<//>`}
    ${obstacle ? html`<p class="notice" role="alert">${obstacle}</p>` : notYet && html`<p class="quiet">${notYet}</p>`}
    <${Failure} error=${error} />
    <div class="actions">
      <button type="button" onClick=${close}>Close</button>
      <button class=${look === "danger" ? "primary danger" : "primary"} aria-disabled=${isStopped ? "true" : undefined}>${verb}</button>
    </div>
  </form>`;
}

// Signing in, and which view an address shows.
import { call, setKey, signedIn } from "./api.js";
import { Overview } from "./overview.js";
import { html, Title } from "./parts.js";
import { Reminder, Reminders } from "./reminders.js";
import { Delivery, Run } from "./run.js";
import { Runs } from "./runs.js";
import { Subscriber, Subscribers } from "./subscribers.js";
import { useEffect, useRef, useState } from "./vendor/hooks.js";
import { render } from "./vendor/preact.js";

// For each section: its name, and its views by how many ids follow it in the address.
const SECTIONS = {
  "": ["Overview", Overview],
  runs: ["Runs", Runs, Run, Delivery],
  subscribers: ["Subscribers", Subscribers, Subscriber],
  reminders: ["Reminders", Reminders, Reminder],
};

function route() {
  const [, place, search] = location.hash.match(/^#?\/?([^?]*)\??(.*)/s);
  try {
    const [section, ...ids] = place.replace(/\/$/, "").split("/").map(decodeURIComponent);
    const View = Object.hasOwn(SECTIONS, section) && SECTIONS[section][ids.length + 1];
    return { place, section, ids, View, query: Object.fromEntries(new URLSearchParams(search)) };
  } catch {
    return { place };
  }
}

function SignIn() {
  const [state, setState] = useState({});
  async function submit(event) {
    event.preventDefault();
    const key = event.target.querySelector("input").value.trim();
    setState({ busy: true });
    try {
      await call("GET", "/runs?limit=1", undefined, key);
      setKey(key);
    } catch (error) {
      setState({ error: error.status === 401 ? "That is not the API key." : error.message });
    }
  }
  // The field has no name, so that no submission of the form could put the key in a URL.
  return html`<main class="sign-in">
    <${Title} text="Sign in">hookledger<//>
    <form onSubmit=${submit}>
      <label>API key <input type="password" required autofocus autocomplete="off" /></label>
      ${state.error && html`<p class="notice bad" role="alert">${state.error}</p>`}
      <button class="primary" disabled=${state.busy}>Sign in</button>
    </form>
    <p class="quiet"><code>hookledger env</code> prints it. It is kept until you close this tab.</p>
  </main>`;
}

function App() {
  const { place, section, ids, View, query } = route();
  const main = useRef();
  useEffect(() => {
    main.current.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [place]);
  return html`
    <header>
      <strong>hookledger</strong>
      <nav aria-label="Sections">
        ${Object.entries(SECTIONS).map(([name, [label]]) => html`<a href="#/${name}" aria-current=${name === section ? "page" : undefined}>${label}</a>`)}
      </nav>
      <button onClick=${() => setKey(null)}>Sign out</button>
    </header>
    <main ref=${main} tabindex="-1">
      ${View ? html`<${View} key=${place} ids=${ids} query=${query} />` : html`<${Title}>No such page<//>`}
    </main>
  `;
}

const draw = () => render(signedIn() ? html`<${App} />` : html`<${SignIn} />`, document.getElementById("app"));
addEventListener("hashchange", draw);
addEventListener("session", draw);
draw();

import { call, get, screenOf, useLoad, whyEmpty } from "./api.js";
import { Action, html, Loaded, span, Title } from "./parts.js";
import { ReminderTable } from "./reminders.js";
import { FindRun, runLink, RunTable } from "./runs.js";

const TROUBLE_SECONDS = 300; // as the alarms have it

const Card = ({ name, bad, value, children }) => html`
  <div class=${bad ? "card bad" : "card"}><h2>${name}</h2><p class="value">${value}</p><div>${children}</div></div>
`;

function Health({ status }) {
  const age = (at) => (new Date(status.now) - new Date(at)) / 1000;
  const ago = (at) => (at ? `${span(age(at))} ago` : "Never");
  const { infrai, backstop } = status.last_ticks;
  const late = status.oldest_overdue;
  const link = late?.run
    ? runLink(late.run)
    : late?.kind === "reminder" && `#/reminders/${encodeURIComponent(late.id)}`;
  const toggle = status.paused
    ? { label: "Resume", title: "Resume sending?", route: "/resume", text: "Everything that was held is sent now." }
    : {
        label: "Pause",
        title: "Pause all sending?",
        route: "/pause",
        text: "Nothing is lost, but expiry times run on.",
      };
  return html`<div class="cards">
    <${Card} name="Sending" bad=${status.paused} value=${status.paused ? `Paused for ${span(age(status.paused_at))}` : "On"}>
      <${Action} label=${toggle.label} title=${toggle.title} act=${async () => void (await call("POST", toggle.route))}><p>${toggle.text}</p><//>
    <//>
    <${Card} name="Last tick" bad=${!infrai || age(infrai) >= TROUBLE_SECONDS} value=${ago(infrai)}>
      <span class="quiet">From Infrai. Backstop: ${ago(backstop).toLowerCase()}.</span>
    <//>
    <${Card} name="Overdue work" bad=${late?.seconds >= TROUBLE_SECONDS} value=${late ? `${span(late.seconds)} late` : "None"}>
      ${link ? html`<a href=${link}>See the oldest</a>` : html`<span class="quiet">Waiting for a retry is not overdue.</span>`}
    <//>
  </div>`;
}

export function Overview() {
  const status = useLoad(
    "status",
    () => get("/status"),
    () => 5000,
  );
  const runs = useLoad(
    "runs",
    () => screenOf("/runs", {}, 8),
    () => 5000,
  );
  const reminders = useLoad("reminders", () => screenOf("/reminders", { state: "pending" }, 5));
  return html`
    <div class="heading"><${Title}>Overview<//><${FindRun} /></div>
    <${Loaded} of=${status}>${(data) => html`<${Health} status=${data} />`}<//>
    <section>
      <div class="heading"><h2>Recent runs</h2><a href="#/runs">All runs</a></div>
      <${Loaded} of=${runs}>${(page) => html`<${RunTable} runs=${page.items} empty=${whyEmpty(page, "No event has been published yet.")} />`}<//>
    </section>
    <section>
      <div class="heading"><h2>Next reminders</h2><a href="#/reminders">All reminders</a></div>
      <${Loaded} of=${reminders}>${(page) => html`<${ReminderTable} reminders=${page.items} empty=${whyEmpty(page, "No reminder is waiting.")} />`}<//>
    </section>
  `;
}

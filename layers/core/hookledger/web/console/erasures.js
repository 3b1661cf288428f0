// An erasure outlasts what it has erased, so it is all that is left to show of a tenant or a subscriber.
import { get, path, screenOf, useLoad } from "../parts/api.js";
import { time } from "../parts/format.js";
import { html } from "../parts/html.js";
import { Badge, Facts, Loaded, Notice, Table, Title } from "../parts/layout.js";
import { operatorMay } from "../parts/site.js";

/** As `Loaded`, for the tenant or the subscriber of this id, and with the erasures that the id has had. */
export function LoadedOrErased({ of, kind, id, children }) {
  const isGone = of.error?.status === 404;
  const load = async () => (operatorMay("read") ? (await screenOf("/erasures", { target: id }, 10)).items : []);
  const erasures = useLoad(`${id} ${isGone}`, load, 5000);
  const found = erasures.data?.filter((one) => one.kind === kind) ?? [];
  function subject() {
    if (isGone && !erasures.data) return html`<${Loaded} of=${erasures} />`;
    if (!isGone || !found.length) return html`<${Loaded} of=${of}>${children}<//>`;
    const [{ finished_at: at }] = found;
    return html`<${Notice}>The ${kind} that had this id ${at ? html`was erased on ${time(at)}` : "is being erased"}.<//>`;
  }
  return html`
    ${subject()}
    ${
      found.length > 0 &&
      html`<section><h2>Erasures of this id</h2><${Table} items=${found} columns=${{
        Began: (one) => time(one.created_at),
        State: (one) => html`<${Badge} state=${one.state} />`,
        Finished: (one) => time(one.finished_at),
      }} /></section>`
    }
  `;
}

export const Erasure = ({ ids: [id] }) => html`
  <${Title}>Erasure<//>
  <${Loaded} of=${useLoad(id, () => get(path`/erasures/${id}`), 5000)}>${(one) => html`
    <section><${Facts} of=${{
      "Of the": one.kind,
      "With the id": one.target,
      Tenant: one.tenant,
      State: html`<${Badge} state=${one.state} />`,
      Began: time(one.created_at),
      Finished: time(one.finished_at),
    }} /></section>`}<//>
`;

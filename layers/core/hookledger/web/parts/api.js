// The public API, and loading from it. The key is kept for this tab only, and goes in no URL.
import { useEffect, useState } from "./vendor/hooks.js";

const KEY = "hookledger.key";
const PAGES_FOLLOWED = 20;

export const signedIn = () => sessionStorage.getItem(KEY) !== null;

export function setKey(key) {
  if (key === null) sessionStorage.removeItem(KEY);
  else sessionStorage.setItem(KEY, key);
  dispatchEvent(new Event("session"));
}

export const changed = () => dispatchEvent(new Event("changed"));

/** A template tag: each value is one path segment, whatever it holds. */
export const path = (texts, ...values) => String.raw({ raw: texts }, ...values.map(encodeURIComponent));

export function withQuery(address, query = {}) {
  const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  return given.length ? `${address}?${new URLSearchParams(given)}` : address;
}

export async function call(method, route, body, key = sessionStorage.getItem(KEY)) {
  let response;
  try {
    response = await fetch(`../v1${route}`, {
      method,
      headers: { authorization: `Bearer ${key}`, "content-type": "application/json" },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(65_000),
    });
  } catch {
    throw new Error("The API did not answer.");
  }
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  if (response.status === 401 && key === sessionStorage.getItem(KEY)) setKey(null);
  const error = new Error(answer?.detail ?? `The API answered ${response.status}.`);
  throw Object.assign(error, { status: response.status });
}

export const get = (route, query) => call("GET", withQuery(route, query));

/** One screen of a list. A filtered page can be short and still have more behind it. */
export async function screenOf(route, query, size) {
  const items = [];
  let cursor = query.cursor;
  for (let pages = 0; pages < PAGES_FOLLOWED && items.length < size && cursor !== null; pages++) {
    const page = await get(route, { ...query, cursor, limit: size - items.length });
    items.push(...page.items);
    cursor = page.next_cursor;
  }
  return { items, next_cursor: cursor, continued: Boolean(query.cursor) };
}

/** What to say of a screen with no items. `none` is true only if the whole list was read. */
export function whyEmpty(screen, none) {
  if (screen.next_cursor) return "None found so far, but the list goes on.";
  return screen.continued ? "There are no more." : none;
}

export async function* pagesOf(route, query) {
  for (let cursor; cursor !== null;) {
    const page = await get(route, { ...query, cursor, limit: 500 });
    yield page.items;
    cursor = page.next_cursor;
  }
}

/**
 * Loads now, again after any change made here, and every `everyMs(data)` while the tab can be seen.
 * `name` says what is loaded: when it changes, the old data is not shown for the new.
 */
export function useLoad(name, load, everyMs = () => 10_000) {
  const [state, setState] = useState({});
  useEffect(() => {
    let timer;
    let latest = 0;
    let data;
    async function refresh() {
      clearTimeout(timer);
      if (document.hidden) return;
      const mine = ++latest;
      const result = await load().then(
        (data) => ({ data }),
        (error) => ({ error }),
      );
      if (mine !== latest) return;
      data = result.data ?? data;
      setState({ name, data, error: result.error, refresh });
      const wait = result.error ? 10_000 : everyMs(data);
      if (wait) timer = setTimeout(refresh, wait);
    }
    refresh();
    addEventListener("changed", refresh);
    document.addEventListener("visibilitychange", refresh);
    return () => {
      latest++;
      clearTimeout(timer);
      removeEventListener("changed", refresh);
      document.removeEventListener("visibilitychange", refresh);
    };
  }, [name]);
  return state.name === name ? state : {};
}

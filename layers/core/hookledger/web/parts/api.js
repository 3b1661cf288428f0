// Calling the public API, and loading from it. The key goes in no URL.
import { useEffect, useState } from "./html.js";
import { site } from "./site.js";

const PAGES_FOLLOWED = 20;

/** Makes everything on the page load again. */
export const changed = () => void dispatchEvent(new Event("changed"));

/** A template tag: each value is one path segment, whatever it holds. */
export const path = (texts, ...values) => String.raw({ raw: texts }, ...values.map(encodeURIComponent));

export function withQuery(address, query = {}) {
  const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  return given.length ? `${address}?${new URLSearchParams(given)}` : address;
}

/** A `body` that is text is JSON already. An error has `status` and `faults`, unless no answer came. `explain` puts it into words. */
export async function call(method, route, body, { key = site.key, headers, parse = JSON.parse } = {}) {
  const response = await fetch(`../v1${route}`, {
    method,
    headers: { authorization: `Bearer ${key}`, "content-type": "application/json", ...headers },
    body: typeof body === "string" ? body : body && JSON.stringify(body),
    signal: AbortSignal.timeout(65_000),
  });
  const answer = await response
    .text()
    .then(response.ok ? parse : JSON.parse)
    .catch(() => null);
  if (response.ok && answer) return answer;
  const error = Object.assign(new Error(answer?.detail), {
    status: response.status,
    faults: answer?.errors ?? [],
    retryAfter: Number(response.headers.get("retry-after")),
  });
  if (response.status === 401 && key === site.key) site.onRefused(error);
  throw error;
}

export const get = (route, query, options) => call("GET", withQuery(route, query), undefined, options);

export const getIfFound = (route) => get(route).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

/**
 * One screen of a list. A filtered page can be short and still have more behind it.
 * With several `filters`, the list is that of the first, then that of the second, and so on.
 */
export async function screenOf(route, query, size, filters = [{}]) {
  const items = [];
  let [, number, cursor] = (query.cursor ?? "").match(/^(\d):(.*)/) ?? [null, 0, ""];
  for (let pages = 0; pages < PAGES_FOLLOWED && items.length < size && filters[number]; pages++) {
    const page = await get(route, { ...query, ...filters[number], cursor, limit: size - items.length });
    items.push(...page.items);
    [number, cursor] = page.next_cursor ? [number, page.next_cursor] : [Number(number) + 1, ""];
  }
  return { items, next: filters[number] && `${number}:${cursor}`, continued: Boolean(query.cursor) };
}

export async function* pagesOf(route, query, options) {
  for (let cursor; cursor !== null;) {
    const page = await get(route, { ...query, cursor, limit: 500 }, options);
    yield page.items;
    cursor = page.next_cursor;
  }
}

export async function allOf(route, options, query) {
  const items = [];
  for await (const page of pagesOf(route, query, options)) items.push(...page);
  return items;
}

/**
 * Loads now, again after any change made here, and at each interval while the tab can be seen.
 * `name` says what is loaded: when it changes, the old data is not shown for the new.
 * `everyMs` is a number, or a function of the data. With 0, there is no interval.
 * Gives `data`, `error`, and `refresh()`, which gives the same as they are now.
 * After an error, `data` is the last that came, unless the thing is gone.
 */
export function useLoad(name, load, everyMs = 10_000) {
  const [state, setState] = useState({});
  useEffect(() => {
    let timer, data;
    let latest = 0;
    let isWanted = true;
    async function refresh() {
      clearTimeout(timer);
      const mine = ++latest;
      const result = await load().then(
        (data) => ({ data }),
        (error) => ({ error }),
      );
      if (mine !== latest || !isWanted) return result;
      data = [404, 410].includes(result.error?.status) ? undefined : (result.data ?? data);
      setState({ name, data, error: result.error, refresh });
      const wait = result.error ? 10_000 : typeof everyMs === "function" ? everyMs(data) : everyMs;
      if (wait) timer = setTimeout(refreshIfSeen, wait);
      return result;
    }
    const refreshIfSeen = () => document.hidden || refresh();
    refreshIfSeen();
    addEventListener("changed", refreshIfSeen);
    document.addEventListener("visibilitychange", refreshIfSeen);
    return () => {
      isWanted = false;
      clearTimeout(timer);
      removeEventListener("changed", refreshIfSeen);
      document.removeEventListener("visibilitychange", refreshIfSeen);
    };
  }, [name]);
  return state.name === name ? state : {};
}

// A chart over time. The pointer or the arrow keys pick a step, and a click or Enter opens it.
import { duration, number } from "./format.js";
import { html, useEffect, useLayoutEffect, useRef, useState } from "./html.js";
import { draw, loadLibrary } from "./plot.js";

const REACH = 6; // pixels
const DARK = matchMedia("(prefers-color-scheme: dark)");

export function stepName(at, step) {
  const parts = step === "day" ? { timeZone: "UTC" } : { hour: "numeric", minute: "2-digit" };
  const name = new Date(at).toLocaleString(undefined, { month: "short", day: "numeric", ...parts });
  return step === "day" ? `${name} (UTC)` : name;
}

/** A canvas cannot use the style sheet's colours, so it takes them from the key, and again when they change. */
function usePlot(figure, chart) {
  const [plot, [uPlot, setLibrary]] = [useRef(), useState()];
  useEffect(() => {
    loadLibrary().then(
      (library) => setLibrary(() => library),
      () => setLibrary(null),
    );
  }, []);
  useLayoutEffect(() => {
    if (!uPlot) return;
    const box = figure.current.querySelector(".plot");
    function redraw() {
      const dots = figure.current.querySelectorAll(".dot");
      const series = chart.series.map((one, n) => ({ ...one, colour: getComputedStyle(dots[n]).backgroundColor }));
      plot.current?.destroy();
      plot.current = draw(uPlot, box, { ...chart, series });
    }
    redraw();
    const sizes = new ResizeObserver(() => plot.current.setSize({ width: box.clientWidth, height: box.clientHeight }));
    sizes.observe(box);
    DARK.addEventListener("change", redraw);
    return () => {
      sizes.disconnect();
      DARK.removeEventListener("change", redraw);
      plot.current.destroy();
      plot.current = null;
    };
  }, [uPlot, JSON.stringify(chart)]);
  return { plot, hasFailed: uPlot === null };
}

/**
 * `of` is what /v1/stats gave. Each of `series` has a `name`, a `look`, and `value(item)`.
 * They are stacked as bars, or are lines if they are durations. `link(item)` gives the address behind a step.
 */
export function Chart({ title, empty, ...chart }) {
  const hasAny = chart.series.some(({ value }) =>
    chart.isDurations ? value(chart.of.total) !== null : value(chart.of.total),
  );
  return html`<div class="chart">
    <h3>${title}</h3>
    ${hasAny ? html`<${Figure} title=${title} ...${chart} />` : html`<p class="quiet nothing">${empty}</p>`}
  </div>`;
}

function Figure({ title, of: { items, total, step }, series, isDurations, link }) {
  const [figure, [picked, setPicked]] = [useRef(), useState(null)];
  const { plot, hasFailed } = usePlot(figure, {
    step,
    isDurations,
    starts: items.map((one) => one.at),
    series: series.map(({ value, dash }) => ({ values: items.map(value), dash })),
  });
  const last = items.length - 1;
  const within = (n) => Math.max(0, Math.min(last, n));
  const shown = items[picked] ?? total;
  const when = shown === total ? "In all" : stepName(shown.at, step);
  const figureOf = ({ value }) => (value(shown) === null ? "none" : (isDurations ? duration : number)(value(shown)));

  const isBusy = (item) => series.some(({ value }) => value(item));
  function pointedAt({ clientX }) {
    const area = plot.current?.over.getBoundingClientRect();
    if (!area) return null;
    const stepAt = (offset) => within(Math.floor(((clientX + offset - area.left) / area.width) * items.length));
    // A bar can be thinner than a pointer can hit.
    const near = Array.from({ length: stepAt(REACH) - stepAt(-REACH) + 1 }, (_, n) => stepAt(-REACH) + n);
    const distance = (n) => Math.abs(n - stepAt(0));
    return near.filter((n) => isBusy(items[n])).sort((a, b) => distance(a) - distance(b))[0] ?? stepAt(0);
  }
  const open = (n) => items[n] && (location.hash = link(items[n]));
  function press(event) {
    if (event.key === "Enter") return open(picked);
    const from = picked ?? last;
    const to = {
      ArrowLeft: from - 1,
      ArrowDown: from - 1,
      ArrowRight: from + 1,
      ArrowUp: from + 1,
      Home: 0,
      End: last,
    }[event.key];
    if (to === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    setPicked(within(to));
  }
  const latestBusy = () => within(items.findLastIndex(isBusy));
  const area = shown !== total && plot.current?.over;
  const width = area && area.offsetWidth / items.length;
  return html`<figure ref=${figure}>
    ${hasFailed && html`<p class="notice">The chart could not be loaded. Reload the page, or open the table below.</p>`}
    <div class="steps" tabindex="0" role="slider" aria-label="${title}, by ${step}. Enter opens the attempts"
      aria-valuemin="0" aria-valuemax=${last} aria-valuenow=${picked ?? last}
      aria-valuetext="${when}: ${series.map((one) => `${one.name} ${figureOf(one)}`).join(", ")}"
      onPointerMove=${(event) => setPicked(pointedAt(event))} onPointerLeave=${() => setPicked(null)}
      onFocus=${() => setPicked(picked ?? latestBusy())} onBlur=${() => setPicked(null)}
      onClick=${(event) => open(pointedAt(event))} onKeyDown=${press}>
      ${area && html`<span class="picked" style=${{ left: `${area.offsetLeft + picked * width}px`, width: `${width}px` }}></span>`}
      <div key="plot" class="plot"></div>
    </div>
    <figcaption class="legend">
      <span class="when">${when}</span>
      ${series.map((one) => html`<span key=${one.name}><i class="dot ${one.look}"></i> ${one.name}: <strong>${figureOf(one)}</strong></span>`)}
    </figcaption>
  </figure>`;
}

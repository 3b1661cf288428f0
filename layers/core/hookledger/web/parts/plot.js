// Drawing with uPlot, which is fetched when the first chart is drawn.
import { duration } from "./format.js";

export const STEP_SECONDS = { minute: 60, hour: 3600, day: 86400 };
const DURATION_MARKS = [1, 10, 100, 1000, 10_000, 60_000, 600_000, 3_600_000, 86_400_000, 864_000_000];

let library;
export function loadLibrary() {
  const styles = (onload, onerror) => {
    const href = new URL("./vendor/uplot.css", import.meta.url);
    document.head.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href, onload, onerror }));
  };
  library ??= Promise.all([import("./vendor/uplot.js"), new Promise(styles)]).then(([module]) => module.default);
  return library;
}

/** Each bar is drawn from zero to the top of its part, and the lower parts are drawn over it. */
function stacked(uPlot, series) {
  const paths = uPlot.paths.bars({ size: [0.8, Infinity, 1] });
  let tops = [];
  const layers = series.map(({ values, colour }) => {
    tops = values.map((value, n) => value + (tops[n] ?? 0));
    return { data: tops.map((top) => top || null), fill: colour, width: 0, paths, points: { show: false } };
  });
  const compact = new Intl.NumberFormat(undefined, { notation: "compact" });
  return {
    layers: layers.toReversed(),
    scale: { range: (_, least, most) => [0, Math.max(1, most) * 1.05] },
    axis: {
      incrs: Array.from({ length: 10 }, (_, power) => [1, 2, 5].map((one) => one * 10 ** power)).flat(),
      values: (_, marks) => marks.map(compact.format),
    },
  };
}

/** The scale is logarithmic, so that one retry after an hour does not flatten everything else. */
function lines(series) {
  const layers = series.map(({ values, colour, dash }) => ({
    data: values.map((value) => (value === null ? null : Math.max(1, value))),
    stroke: colour,
    width: 1.5,
    dash,
    points: { show: true, size: values.length > 200 ? 3 : 5, fill: colour },
  }));
  const range = (_, least, most) => [
    DURATION_MARKS.findLast((mark) => mark <= least) ?? 1,
    DURATION_MARKS.find((mark) => mark > most) ?? most * 2,
  ];
  return {
    layers: layers.toReversed(),
    scale: { distr: 3, range },
    axis: {
      splits: (_, axis, least, most) => DURATION_MARKS.filter((mark) => least <= mark && mark <= most),
      filter: (_, marks) => marks,
      values: (_, marks) => marks.map(duration),
    },
  };
}

function timeAxis(step) {
  const timeZone = step === "day" ? "UTC" : undefined;
  function label(seconds) {
    const at = new Date(seconds * 1000);
    return step === "day" || (!at.getHours() && !at.getMinutes())
      ? at.toLocaleDateString(undefined, { month: "short", day: "numeric", timeZone })
      : at.toLocaleTimeString(undefined, { hour: "numeric", minute: "2-digit" });
  }
  return { space: 70, size: 28, grid: { show: false }, values: (_, marks) => marks.map(label) };
}

/** `starts` has the time of each step, and each of `series` has its `values` and its `colour`. */
export function draw(uPlot, box, { starts, step, series, isDurations }) {
  const { layers, scale, axis } = isDurations ? lines(series) : stacked(uPlot, series);
  const half = STEP_SECONDS[step] / 2;
  // A day stands over its date, and a shorter step between the times of its start and its end.
  const middles = starts.map((at) => Date.parse(at) / 1000 + (step === "day" ? 0 : half));
  const { color, borderColor, fontFamily } = getComputedStyle(box);
  const rule = { stroke: borderColor, width: 1 };
  const look = { stroke: color, font: `11px ${fontFamily}`, grid: rule, ticks: { ...rule, size: 4 } };
  const options = {
    width: box.clientWidth,
    height: box.clientHeight,
    padding: [8, 18, 0, 0],
    legend: { show: false },
    cursor: { show: false },
    ...(step === "day" && { tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC") }),
    scales: { x: { range: [middles[0] - half, middles.at(-1) + half] }, y: scale },
    axes: [
      { ...look, ...timeAxis(step) },
      { ...look, size: 54, ...axis },
    ],
    series: [{}, ...layers.map(({ data, ...look }) => look)],
  };
  return new uPlot(options, [middles, ...layers.map((one) => one.data)], box);
}

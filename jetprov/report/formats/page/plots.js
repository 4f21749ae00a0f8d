// One gate's figures over time: a line a board, red where its latest measurement failed.

const PLOT = { width: 420, height: 190, left: 48, right: 14, top: 12, bottom: 24 };
const CROWD = 12;
const DAY = 86400;

function extent(values) {
  return values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);
}

// Round steps that take in zero, so that noise does not look like a trend.
function axisTicks(values) {
  const [low, high] = extent([0, ...values]);
  const rough = (high - low || 1) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
  const first = Math.floor(low / step);
  const last = Math.max(Math.ceil(high / step), first + 1);
  return Array.from({ length: last - first + 1 }, (_, index) => Number(((first + index) * step).toPrecision(10)));
}

function plot(gate, lines, choose) {
  const points = lines.flatMap((line) => line.points);
  const limits = new Set(lines.map((line) => line.points.at(-1).limit).filter((limit) => limit !== null));
  // Limits that follow from each board's own baseline would hide the figures.
  const shownLimits = limits.size <= 3 ? [...limits] : [];
  const ticks = axisTicks([...extent(points.map((point) => point.value)), ...shownLimits]);
  const [start, end] = extent(points.map((point) => point.time));
  const [left, right, top, bottom] = [PLOT.left, PLOT.width - PLOT.right, PLOT.top, PLOT.height - PLOT.bottom];
  const x = (time) => (left + (right - left) * (end > start ? (time - start) / (end - start) : 0.5)).toFixed(1);
  const y = (value) => (bottom - ((bottom - top) * (value - ticks[0])) / (ticks.at(-1) - ticks[0])).toFixed(1);
  const when = (time) => new Date(time * 1000).toISOString().slice(0, end - start > 3 * DAY ? 10 : 19).replace("T", " ");
  const across = (value, kind) => draw("line", { class: kind, x1: left, x2: right, y1: y(value), y2: y(value) });
  const isBroken = (line) => !line.points.at(-1).passed;
  const crowded = lines.length > CROWD;

  const series = (line) =>
    draw("g", { class: isBroken(line) ? "series broken" : "series", onclick: () => choose(line.board) },
      draw("title", {}, `${line.board.name}: ${line.points.at(-1).value}`),
      draw("polyline", { points: line.points.map((point) => `${x(point.time)},${y(point.value)}`).join(" ") }),
      (crowded ? line.points.slice(-1) : line.points).map((point) =>
        draw("circle", { class: point.passed ? "" : "failed", cx: x(point.time), cy: y(point.value), r: 2.5 },
          draw("title", {}, `${line.board.name}: ${point.value} at ${when(point.time)}`))));

  const times = end > start ? [[start, "start"], [end, "end"]] : [[start, "middle"]];
  const broken = lines.filter(isBroken);
  const notes = [gate.type, counted(lines.length, "board"), broken.length && `${broken.length} failing`,
    shownLimits.length && `limit ${shownLimits.map((limit) => Number(limit.toPrecision(4))).join(", ")}`];
  return make("figure", {},
    make("figcaption", {}, `${gate.gate} `, dim(notes.filter(Boolean).join(" · "))),
    draw("svg", { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, class: crowded ? "crowded" : "", role: "img",
      "aria-label": `${gate.gate} over time` },
      ticks.map((tick) => across(tick, "grid")),
      ticks.map((tick) => draw("text", { x: left - 6, y: y(tick), dy: 4, "text-anchor": "end" }, String(tick))),
      times.map(([time, anchor]) => draw("text", { x: x(time), y: bottom + 17, "text-anchor": anchor }, when(time))),
      [...lines.filter((line) => !isBroken(line)), ...broken].map(series),
      shownLimits.map((limit) => across(limit, "limit"))));
}

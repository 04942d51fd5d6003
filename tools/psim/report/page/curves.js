// The loss, and the spread of step time and staleness. Several runs share each chart.

const HISTOGRAM_BARS = 48;

const runLegend = (runs) => runs.length > 1 && legend(runs);
const namePrefix = (run, runs) => (runs.length > 1 ? `${run.name}\n` : "");

// A rollback starts a new generation, and with it a new line.
function generations(run) {
  const lines = new Map();
  for (const [update, time, loss, generation] of run.curve) {
    if (!lines.has(generation)) lines.set(generation, []);
    if (loss !== null) lines.get(generation).push({ update, time, loss });
  }
  return [...lines.values()].filter((line) => line.length);
}

function lossChart(runs, field, title, kind, marks) {
  const points = runs.flatMap(generations).flat();
  const reach = [...points.map((point) => point[field]), ...marks.map((mark) => mark.value)];
  const draw = (plot) => [drawMarkers(plot, marks), runs.map((run) => generations(run).map((line) => {
    const placed = line.map((point) => [plot.x(point[field]), plot.y(point.loss)]);
    line.forEach(({ update, time, loss }, i) => plot.tips.push({
      x: placed[i][0], y: placed[i][1],
      text: `${namePrefix(run, runs)}loss ${figure(loss)}\nupdate ${count(update)}, at ${moment(time)}`,
    }));
    return drawCurve(placed, run.color);
  }))];
  return chart({
    title: `Against ${title}`, draw,
    x: axisFor(title, kind, reach, { fromZero: true }),
    y: axisFor("loss", NUMBER, points.map((point) => point.loss), { mayBeLog: true }),
  });
}

function lossSection(allRuns) {
  const runs = allRuns.filter((run) => generations(run).length);
  if (!runs.length) return null;
  const events = allRuns.length === 1 ? runs[0].timeline.events.filter(eventTone) : [];
  const marks = events.length > 8 ? [] : events.map((event) =>
    ({ value: event.time, text: eventLabel(event), tone: eventTone(event) }));
  return section("loss", "Loss", runLegend(runs),
    html("div", { class: "pair" },
      lossChart(runs, "time", "time", TIME, marks), lossChart(runs, "update", "updates", WHOLE, [])),
    note("Measured at each snapshot, on a fixed sample of the training rows.",
      runs.some((run) => generations(run).length > 1) && " A line breaks where the job rolled back."));
}

// Edges of bars that cover the axis. Whole numbers are never split between bars.
function barEdges(axis) {
  if (axis.kind === WHOLE) {
    const width = Math.ceil((axis.high - axis.low) / HISTOGRAM_BARS);
    return multiples(0, axis.high - axis.low, width).map((offset) => axis.low + offset);
  }
  return Array.from({ length: HISTOGRAM_BARS + 1 }, (_, i) => (axis.isLog
    ? axis.low * (axis.high / axis.low) ** (i / HISTOGRAM_BARS)
    : axis.low + (axis.high - axis.low) * i / HISTOGRAM_BARS));
}

function wholeAxis(title, values) {
  const low = least(values) < most(values) / 2 ? 0 : least(values);
  const width = Math.ceil((most(values) - low + 1) / HISTOGRAM_BARS);
  const bars = Math.max(5, Math.ceil((most(values) - low + 1) / width));
  return { title, kind: WHOLE, low: low - 0.5, high: low - 0.5 + bars * width };
}

function barsOf(bins, edges) {
  const total = sum(bins.map(([, times]) => times));
  return edges.slice(1).map((to, i) => {
    const from = edges[i];
    const times = sum(bins.filter(([value]) => value >= from && value < to).map((bin) => bin[1]));
    return { from, to, times, share: times / total };
  });
}

function barRange(kind, { from, to }) {
  const ends = kind === WHOLE ? [from + 0.5, to - 0.5] : [from, to];
  return [...new Set(ends.map((end) => kind.text(end)))].join(" to ");
}

function drawBars(plot, bars, color, isAlone) {
  // The rare bar is the one that matters, so none is too low to see.
  const top = (bar) => (bar.times ? Math.min(plot.y(bar.share), plot.bottom - 3) : plot.bottom);
  return bars.filter((bar) => bar.times).map((bar) => svg("rect", {
    class: isAlone ? "solid" : "area", style: colored(color),
    x: plot.x(bar.from) + 0.5, width: Math.max(1, plot.x(bar.to) - plot.x(bar.from) - 1),
    y: top(bar), height: plot.bottom - top(bar),
  }));
}

function histogramChart(runs, { field, title, noun, x, marks }) {
  const edges = barEdges(x);
  const bars = runs.map((run) => barsOf(run[field], edges));
  const figures = runs.length === 1 && runs[0].summary ? marks(runs[0].summary) : [];
  const draw = (plot) => [runs.map((run, i) => {
    for (const bar of bars[i].filter(({ times }) => times)) {
      plot.tips.push({
        x: (plot.x(bar.from) + plot.x(bar.to)) / 2, y: plot.y(bar.share),
        text: `${namePrefix(run, runs)}${barRange(x.kind, bar)}\n${counted(bar.times, noun)}, ${percent(bar.share)}`,
      });
    }
    return drawBars(plot, bars[i], run.color, runs.length === 1);
  }), drawMarkers(plot, figures)];
  const y = axisFor(`share of ${noun}s`, SHARE, bars.flat().map((bar) => bar.share), { fromZero: true });
  const caption = [y.title, ...figures.map(({ value, text }) => `${text} ${x.kind.text(value, 3)}`)].join(" · ");
  return chart({ title, caption, x, y, draw });
}

// A chart of one bar says nothing.
function spreadFigure(allRuns, { axis, ...options }) {
  const runs = allRuns.filter((run) => run[options.field].length);
  const values = runs.flatMap((run) => run[options.field].map(([value]) => value));
  return least(values) < most(values) && histogramChart(runs, { ...options, x: axis(values) });
}

function spreadSection(runs) {
  const stepTime = spreadFigure(runs, {
    field: "stepTimes", title: "Step time", noun: "step",
    axis: (values) => axisFor("time between updates", TIME, values, { mayBeLog: true }),
    marks: ({ p50, p99 }) => [{ value: p50, text: "p50" }, { value: p99, text: "p99" }],
  });
  const staleness = spreadFigure(runs, {
    field: "staleness", title: "Staleness", noun: "gradient",
    axis: (values) => wholeAxis("updates between a gradient's pull and its own", values),
    marks: ({ meanStaleness }) => [{ value: meanStaleness, text: "mean" }],
  });
  return (stepTime || staleness) &&
    section("spread", "Spread", runLegend(runs), html("div", { class: "pair" }, stepTime, staleness));
}

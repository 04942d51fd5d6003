// A sweep: each figure against one varied key, with a line for each setting of the others.

const OUTCOME_TITLES = {
  completed: "runs that completed", aborted: "runs that aborted", hung: "runs that hung",
  diverged: "runs that diverged", stopped: "runs that were stopped", passed: "runs that passed",
  violated: "runs that broke an invariant", reached_target: "runs that reached the target loss",
};

// Each has a title, a kind, and `of(arm)`, which gives {mean, low, high} with null for unknown.
function sweepMeasures({ arms, metrics }) {
  const shares = Object.keys(OUTCOME_TITLES).filter((name) => arms.every((arm) => arm.shares[name]));
  const counts = (name) => arms.map((arm) => arm.shares[name]?.count).join();
  const happened = (name) => arms.some((arm) => arm.shares[name]?.count > 0);
  const mishaps = ["aborted", "hung", "diverged", "stopped"].filter(happened);
  const special = { completed: mishaps.length > 1, passed: counts("passed") !== counts("completed"), reached_target: true };
  const isNews = (name) => special[name] ?? happened(name);
  return [
    ...shares.filter(isNews).map((name) => ({
      title: OUTCOME_TITLES[name], kind: SHARE,
      of: (arm) => ({ ...arm.shares[name], mean: arm.shares[name].share }),
    })),
    ...metrics.map(({ name, label, unit }) =>
      ({ title: label, kind: unit === "s" ? TIME : NUMBER, of: (arm) => arm.metrics[name] ?? {} })),
  ].filter((measure) => arms.some((arm) => Number.isFinite(measure.of(arm).mean)));
}

function describeEstimate(kind, { mean, low, high }) {
  if (!Number.isFinite(mean)) return ["–"];
  const hasInterval = Number.isFinite(low) && kind.text(low) !== kind.text(high);
  return [kind.text(mean), hasInterval && `${kind.text(low, 3)} to ${kind.text(high, 3)}`].filter(Boolean);
}

function sweepLines(sweep, across) {
  const others = sweep.vary.filter((varied) => varied !== across);
  const lines = new Map();
  for (const arm of sweep.arms) {
    const name = others.map(({ key }) => `${key} = ${arm.settings[key]}`).join(", ");
    if (!lines.has(name)) lines.set(name, { name, color: seriesColor(lines.size), arms: [] });
    lines.get(name).arms.push(arm);
  }
  return [...lines.values()];
}

function drawEstimates(plot, measure, across, line, shift) {
  const known = line.arms.filter((arm) => Number.isFinite(measure.of(arm).mean));
  const points = known.map((arm) => {
    const { mean, low, high } = measure.of(arm);
    const x = plot.x(across.values.indexOf(arm.settings[across.key] ?? "")) + shift;
    const settings = Object.entries(arm.settings).map((setting) => setting.join(" = "));
    const text = [...settings, describeEstimate(measure.kind, measure.of(arm)).join(", within ")].join("\n");
    plot.tips.push({ x, y: plot.y(mean), text });
    const ends = [low ?? mean, high ?? mean].map((end) => Math.min(plot.bottom, plot.y(end)));
    return { at: [x, plot.y(mean)], whisker: `M${x - 3},${ends[0]}h6m-3,0V${ends[1]}m-3,0h6` };
  });
  // A line between `sync` and `async` would suggest something halfway.
  const isOrdered = across.values.every((value) => /\d/.test(value) || /^(never|unlimited|all)$/.test(value));
  return [isOrdered && points.length > 1 && drawCurve(points.map(({ at }) => at), line.color),
    points.map(({ at, whisker }) => [
      svg("path", { class: "curve interval", style: colored(line.color), d: whisker }), drawDot(at, line.color)])];
}

function sweepChart(sweep, measure, across, lines) {
  const estimates = sweep.arms.map(measure.of);
  const means = estimates.map(({ mean }) => mean).filter(Number.isFinite);
  const floor = least(means) >= 0 ? 0 : -Infinity;
  const ends = estimates.flatMap(({ low, high }) => [low, high]).filter(Number.isFinite);
  const y = measure.kind === SHARE ? { kind: SHARE, low: 0, high: 1.04, title: "" }
    : axisFor("mean", measure.kind, [...means, ...ends.map((end) => Math.max(floor, end))], { mayBeLog: true });
  const draw = (plot) => {
    const gap = Math.min(7, 0.5 * (plot.x(1) - plot.x(0)) / lines.length);
    return lines.map((line, i) => drawEstimates(plot, measure, across, line, gap * (i - (lines.length - 1) / 2)));
  };
  return chart({ title: capitalized(measure.title), x: { title: across.key, names: across.values }, y, draw,
    caption: y.title || "share" });
}

function sweepCharts(sweep, measures, caption) {
  const charts = html("section", { class: "sweep" });
  const show = (across) => {
    const lines = sweepLines(sweep, across);
    const choices = sweep.vary.map((varied) => html("button",
      { "aria-pressed": varied === across, click: () => { show(varied); drawAll(); } }, varied.key));
    charts.replaceChildren();
    fill(charts, {}, [
      html("div", { class: "row" }, html("h2", {}, choices.length > 1 ? "Against" : `Against ${across.key}`),
        choices.length > 1 && html("div", { class: "buttons" }, choices)),
      caption, lines.length > 1 && legend(lines),
      html("div", { class: "pair" }, measures.map((measure) => sweepChart(sweep, measure, across, lines)))]);
  };
  show(sweep.vary.reduce((a, b) => (b.values.length > a.values.length ? b : a)));
  return charts;
}

function sweepSections({ name, results: sweep }) {
  const measures = sweepMeasures(sweep);
  const isFlat = (measure) => sweep.arms.every((arm) => !measure.of(arm).mean);
  const cell = (measure, arm) => {
    const [mean, interval] = describeEstimate(measure.kind, measure.of(arm));
    return [mean, html("small", {}, interval)];
  };
  const rows = sweep.arms.map((arm) => [...sweep.vary.map(({ key }) => arm.settings[key]), count(arm.runs),
    ...measures.map((measure) => cell(measure, arm))]);
  const caption = (intervals) => note(sweep.interrupted && [badge("warn", "interrupted"), " "],
    `${name} · ${counted(sweep.arms.length, "arm")} of ${sweep.scenario} · ${counted(sweep.seeds, "seed")} each · `,
    sweep.seeds > 1 ? `${intervals} are ${percent(sweep.confidence)} confidence intervals`
      : "a mean needs two seeds or more to have an interval");
  return [
    sweep.vary.length > 0 && sweepCharts(sweep, measures.filter((measure) => !isFlat(measure)), caption("whiskers")),
    html("section", {}, html("h2", {}, "All figures"), caption("ranges"),
      table([...sweep.vary.map(({ key }) => key), "runs", ...measures.map(({ title }) => title)], rows)),
  ];
}

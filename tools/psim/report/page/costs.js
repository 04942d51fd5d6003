// What the trainers' time was lost to, what to change, and the job's throughput over time.

const COSTS_IN_VIEW = 6;
const LEAST_COST_IN_VIEW = 0.01;
const PROGRESS_POINTS = 128;
const STEPS_PER_POINT = 4;

const REMEDIES = {
  bandwidth: "Add servers or faster links, or send less.",
  latency: "Make fewer round trips: longer steps, or geo.",
  jitter: "Stop waiting for the slowest of each step: a quorum, ssp or async.",
  straggler: "Replace that trainer, or go on without it: a quorum.",
  update: "Add servers, or make their update cheaper.",
  checkpoints: "Save faster, or less often. Fewer saves mean more to redo after a crash.",
  heter: "Add heters, or cut the batch into more micro-batches.",
  "late start": "Start the servers before the trainers.",
  "finished early": "Give the trainers equal work.",
};
const FAULT_REMEDIES = {
  "crash server": "Restart and restore sooner, and save more often so that less is redone.",
  "crash trainer": "Notice it sooner, go on without it, and restart it sooner.",
  "pause trainer": "Go on without it: a shorter timeout that proceeds or evicts.",
  "slow trainer": REMEDIES.straggler,
  drop: "Send again sooner: a shorter deadline.",
  partition: "Send again sooner: a shorter deadline.",
};

function remedyFor({ what, kind, node }) {
  const remedy = (table, key) => (Object.hasOwn(table, key) ? table[key] : undefined);
  return kind ? remedy(FAULT_REMEDIES, `${kind} ${node?.split(":")[0]}`) ?? remedy(FAULT_REMEDIES, kind)
    : remedy(REMEDIES, what);
}

function costRow({ label, share, color, remedy }) {
  return [html("span", { class: "what" }, label),
    html("div", { class: "bar" }, html("span", { style: `${colored(color)}; width: ${100 * share}%` })),
    html("span", { class: "share" }, percent(share)), html("span", { class: "remedy" }, remedy)];
}

function costsSection({ summary }) {
  const costs = (summary?.costs ?? []).filter(({ share }) => share >= LEAST_COST_IN_VIEW).slice(0, COSTS_IN_VIEW);
  if (!costs.length || summary.goodput === null) return null;
  const rows = costs.map((cost) => ({
    label: cost.kind ? `[${cost.what}]` : [cost.what, cost.node && html("span", { class: "note" }, ` ${cost.node}`)],
    share: cost.share, color: cost.kind ? "down" : "series-1", remedy: remedyFor(cost),
  }));
  return section("costs", "What the trainers' time went to",
    html("div", { class: "shares costs" },
      [{ label: "goodput", share: summary.goodput, color: "computing" }, ...rows].map(costRow)),
    note("To measure what doing without each would save, run ", html("code", {}, "psim why"), "."));
}

// A bin shorter than a few steps would show their rhythm, and not the rate.
function progressPoints({ progress, cluster }) {
  const steps = sum(progress.map((bin) => bin[3])) / cluster.trainers;
  const size = Math.ceil(progress.length / clamp(steps / STEPS_PER_POINT, 32, PROGRESS_POINTS));
  const points = [];
  for (let first = 0; first < progress.length;) {
    const isLast = first + 2 * size > progress.length;
    const bins = progress.slice(first, isLast ? undefined : first + size);
    const [from, to] = [bins[0][0], bins.at(-1)[1]];
    points.push({ from, to, rate: sum(bins.map((bin) => bin[3])) / (to - from),
      trainers: sum(bins.map(([start, end, alive]) => alive * (end - start))) / (to - from) });
    first += bins.length;
  }
  return points.filter(({ from, to }) => to > from);
}

function progressChart(runs, field, title, caption) {
  const lines = runs.map(progressPoints);
  const draw = (plot) => lines.map((line, i) => {
    for (const point of line) {
      plot.tips.push({ x: plot.x((point.from + point.to) / 2), y: plot.y(point[field]),
        text: `${namePrefix(runs[i], runs)}${figure(point[field])} ${caption}\nfrom ${moment(point.from)}` });
    }
    return drawCurve(line.flatMap((point) => [point.from, point.to].map((time) => [plot.x(time), plot.y(point[field])])),
      runs[i].color);
  });
  return chart({ title, draw,
    x: axisFor("time", TIME, lines.flat().map(({ to }) => to), { fromZero: true }),
    y: axisFor(caption, NUMBER, lines.flat().map((point) => point[field]), { fromZero: true }) });
}

function progressSection(allRuns) {
  const runs = allRuns.filter((run) => progressPoints(run).some(({ rate }) => rate > 0));
  return runs.length > 0 && html("section", { id: "progress" }, runLegend(runs), html("div", { class: "pair" },
    progressChart(runs, "rate", "Throughput", "gradients applied a second"),
    progressChart(runs, "trainers", "Live trainers", "trainers up")));
}

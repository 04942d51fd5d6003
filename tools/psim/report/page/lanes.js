// Draws one window of the timeline: a ruler, the barrier's rounds, and a lane for each node.
//
// A `view` has the window's times `from` and `to`, its edges `left` and `right` in pixels, the
// `fold` if a long wait is drawn short, and `x(time)`, which places a time.

const LANES = { top: 40, height: 20, bar: 14, column: 4, crowd: 10 };
const NOT_RECORDED = ACTIVITIES.length;

const laneTop = (row) => LANES.top + row * LANES.height;

// Edges are rounded, not widths, so that neighbours meet with no seam.
function box(x, y, width, height) {
  const [left, top, right, bottom] = [x, y, x + width, y + height].map((edge) => edge.toFixed(1));
  return `M${left},${top}H${right}V${bottom}H${left}z`;
}

function placed(view, items) {
  return items.filter(({ from, to }) => to >= view.from && from <= view.to).map((item) =>
    ({ item, left: view.x(Math.max(item.from, view.from)), right: view.x(Math.min(item.to, view.to)) }));
}

// Spans too thin to tell apart become columns, in which each activity has its share of the height.
function addColumns(paths, spans, top) {
  const columns = new Map();
  for (const { item, left, right } of spans) {
    for (let column = Math.floor(left / LANES.column); column * LANES.column < right; column++) {
      if (!columns.has(column)) columns.set(column, { widths: paths.map(() => 0), left: Infinity, right: 0 });
      const cell = columns.get(column);
      const [from, to] = [Math.max(left, column * LANES.column), Math.min(right, (column + 1) * LANES.column)];
      cell.widths[item.activity] += to - from;
      Object.assign(cell, { left: Math.min(cell.left, from), right: to });
    }
  }
  for (const { widths, left, right } of columns.values()) {
    let bottom = top + LANES.bar;
    widths.forEach((width, activity) => {
      const height = LANES.bar * width / sum(widths);
      if (height > 0) paths[activity].push(box(left, bottom -= height, right - left, height));
    });
  }
}

function addLane(paths, view, lane, top) {
  const add = ({ item, left, right }) => paths[item.activity].push(box(left, top, right - left, LANES.bar));
  const addThin = (spans) => (spans.length > LANES.crowd ? addColumns(paths, spans, top) : spans.forEach(add));
  const thin = [];
  for (const span of placed(view, lane.spans)) {
    if (span.right - span.left < LANES.column) {
      thin.push(span);
    } else {
      addThin(thin.splice(0));
      add(span);
    }
  }
  addThin(thin);
}

function drawSpans(view, lanes, firstRow) {
  const paths = [...ACTIVITIES, NOT_RECORDED].map(() => []);
  lanes.forEach((lane, i) => addLane(paths, view, lane, laneTop(firstRow + i)));
  return paths.map((boxes, activity) => svg("path", activity === NOT_RECORDED
    ? { d: boxes.join(""), fill: "url(#hatch)" }
    : { d: boxes.join(""), class: `solid ${ACTIVITIES[activity]}`, style: colored(ACTIVITIES[activity]) }));
}

// A send barrier is named inside its bar, or else on its left, where the trainers were computing.
function drawStepNames(view, seen) {
  const sends = seen.filter(({ item }) => item.phase === "send");
  if (sends.length * 20 > view.right - view.left) return null;
  return sends.map(({ item, left, right }) => {
    const text = `step ${count(item.step)}`;
    const start = left - textWidth(text);
    const y = laneTop(0) + 11;
    if (!item.timedOut && right - left > textWidth(text)) return svg("text", { class: "inverse", x: left + 3, y }, text);
    const isFree = start >= view.left && !seen.some((round) => round.left < left && round.right > start);
    return isFree && svg("text", { x: left - 3, y, "text-anchor": "end" }, text);
  });
}

function drawRounds(view, rounds) {
  const seen = placed(view, rounds);
  const outline = (some) => [...new Set(some.map(({ left, right }) =>
    box(Math.round(left), laneTop(0), Math.max(1, Math.round(right - left)), LANES.bar)))].join("");
  const expired = seen.filter(({ item }) => item.timedOut);
  const captions = expired.map((round) => ({ ...round, text: `${count(round.item.arrived)} of ${count(round.item.expected)} arrived` }))
    .filter(({ left, right, text }) => right - left > textWidth(text) + 10);
  return [
    svg("path", { class: "solid", style: colored("round"), d: outline(seen.filter(({ item }) => !item.timedOut)) }),
    svg("path", { class: "expired", d: outline(expired) }),
    captions.map(({ left, text }) => svg("text", { class: "toned bad", x: left + 5, y: laneTop(0) + 11 }, text)),
    drawStepNames(view, seen)];
}

// A line under a lane for as long as a fault holds that leaves the node running.
function drawLastingFaults(view, { events, end }, rowOf) {
  const faults = events.filter(({ kind, node }) => kind === "fault_began" && rowOf(node) >= 0).map((began) => {
    const ended = events.find(({ kind, node, fault, time }) =>
      kind === "fault_ended" && node === began.node && fault === began.fault && time >= began.time);
    return { from: began.time, to: ended?.time ?? end, row: rowOf(began.node) };
  }).filter(({ from, to }) => from > 0 || to < end);
  return svg("path", { class: "solid", style: colored("warn"), d: placed(view, faults)
    .map(({ item, left, right }) => box(left, laneTop(item.row) + LANES.bar + 1, right - left, 2)).join("") });
}

function rulerTicks(view) {
  const { fold } = view;
  const stretches = fold ? [[view.from, Math.min(view.to, fold.from)], [Math.max(view.from, fold.to), view.to]]
    : [[view.from, view.to]];
  const ticks = stretches.filter(([from, to]) => to > from).flatMap(([from, to]) => {
    const wanted = Math.max(2.5, (view.x(to) - view.x(from)) / 70);
    const step = roundStep(Math.max(1e-9, (to - from) / wanted));
    const named = step >= 100 ? TIME.ticks(from, to, wanted)
      : multiples(from, to, step).map((value) => ({ value, text: moment(value, step) }));
    return named.map(({ value, text }) => ({ x: view.x(value), text }));
  });
  return uncrowded(ticks, 0, view.right + 10);
}

function drawFold(view, top, bottom) {
  const { fold } = view;
  if (!fold || fold.to < view.from || fold.from > view.to) return null;
  const [{ left, right }] = placed(view, [fold]);
  const x = (left + right) / 2;
  const zigzag = [];
  for (let y = top - 2; y <= bottom + 2; y += 5) zigzag.push([x + (zigzag.length % 2 ? 3 : -3), y]);
  return [svg("path", { class: "fold", d: pathThrough(zigzag) }),
    svg("path", { class: "bracket", d: `M${left},${bottom + 1}v4H${right}v-4` }),
    svg("text", { x, y: bottom + 17, "text-anchor": "middle" }, `${duration(fold.to - fold.from)} drawn short`)];
}

// A pin for each event on its node's lane. Alarms cross all lanes.
function drawEvents(view, events, rowOf, bottom) {
  const seen = events.filter(({ time }) => time >= view.from && time <= view.to)
    .map((event) => ({ event, at: view.x(event.time), row: rowOf(event.node), text: eventLabel(event) }));
  const labels = seen.filter(({ event }) => eventTone(event))
    .sort((a, b) => eventWeight(b.event) - eventWeight(a.event))
    .map((mark) => ({ ...mark, x: clamp(mark.at, textWidth(mark.text) / 2, view.right + 10 - textWidth(mark.text) / 2) }));
  const named = uncrowded(labels, 0, Infinity);
  const upright = ({ event, at, row }) => svg("line", isAlarm(event)
    ? { class: "alarm", x1: at, x2: at, y1: 15, y2: bottom }
    : { class: `marker ${eventTone(event)}`, x1: at, x2: at, y1: 15, y2: row < 0 ? LANES.top : laneTop(row) });
  return [
    seen.filter((mark) => isAlarm(mark.event) || named.some(({ event }) => event === mark.event)).map(upright),
    seen.filter(({ row, event }) => row >= 0 && event.kind !== "left").reverse().map(({ event, at, row }) =>
      svg("path", { class: `pin ${eventTone(event) ?? ""}`, d: `M${at - 5},${laneTop(row) - 3}h10l-5,9z` })),
    named.map(({ event, x, text }) =>
      svg("text", { class: `toned ${eventTone(event)}`, x, y: 11, "text-anchor": "middle" }, text))];
}

const firstNodeRow = (timeline) => (timeline.rounds.length ? 1 : 0);
const lanesBottom = (timeline) => laneTop(firstNodeRow(timeline) + timeline.lanes.length) - 4;

function drawLanes(view, timeline) {
  const { lanes, rounds, events, culprit } = timeline;
  const first = firstNodeRow(timeline);
  const bottom = lanesBottom(timeline);
  const names = [...(first ? ["barrier"] : []), ...lanes.map((lane) => lane.name)];
  const rowOf = (node) => names.indexOf(node);
  const ticks = rulerTicks(view);
  const hatch = svg("pattern", { id: "hatch", width: 6, height: 6, patternUnits: "userSpaceOnUse" },
    svg("path", { d: "M0,6l6,-6", stroke: "var(--round)", opacity: 0.6 }));
  return [hatch,
    names.map((name, row) => [
      svg("text", { class: name === culprit ? "toned bad" : "", x: 0, y: laneTop(row) + 11 }, name),
      svg("path", { class: "track", d: box(view.left, laneTop(row), view.right - view.left, LANES.bar) })]),
    ticks.map(({ x }) => svg("line", { class: "axis", x1: x, x2: x, y1: LANES.top - 6, y2: bottom })),
    drawRounds(view, rounds), drawSpans(view, lanes, first), drawFold(view, laneTop(first), bottom),
    drawLastingFaults(view, timeline, rowOf), drawEvents(view, events, rowOf, bottom),
    ticks.map(({ x, text }) => svg("text", { class: "halo", x, y: LANES.top - 10, "text-anchor": "middle" }, text))];
}

function describeRound({ phase, step, from, to, timedOut, arrived, expected, last }) {
  const ending = timedOut ? "timed out" : "opened";
  return `${phase} barrier of step ${count(step)}\n${ending} after ${duration(to - from)}, at ${moment(to)}\n` +
    `${count(arrived)} of ${count(expected)} arrived${last ? `; last ${last}` : ""}`;
}

function describePoint(view, timeline, x, y) {
  const row = Math.floor((y - LANES.top + 3) / LANES.height);
  const isNear = (from, to, slack) => view.x(from) - slack <= x && x <= view.x(to) + slack;
  if (x < view.left - 5) return "";
  if (row === 0 && firstNodeRow(timeline)) {
    return timeline.rounds.filter(({ from, to }) => isNear(from, to, 3)).slice(0, 2).map(describeRound).join("\n");
  }
  const lane = timeline.lanes[row - firstNodeRow(timeline)];
  if (!lane) return "";
  const events = timeline.events.filter(({ node, time }) => node === lane.name && isNear(time, time, 5));
  if (events.length) return events.slice(0, 4).map((event) => `${moment(event.time)} ${describeEvent(event)}`).join("\n");
  const span = lane.spans.find(({ from, to }) => isNear(from, to, 0));
  if (!span) return `${lane.name} was not running`;
  if (span.activity === NOT_RECORDED) return `The record leaves out this stretch of ${lane.name}`;
  return `${lane.name} ${ACTIVITIES[span.activity]}${span.step ? ` in step ${count(span.step)}` : ""}\n` +
    `${span.isEndless ? "for good" : duration(span.to - span.from)}, from ${moment(span.from)}`;
}

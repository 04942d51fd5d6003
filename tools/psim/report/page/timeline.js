// The timeline: which window it opens at, and moving that window.

const STEPS_IN_VIEW = 8;
const LANES_AT_FIRST = 20;
const LANES_PER_SORT = 5;

// Each span comes as four numbers, in nanoseconds and relative to the span before.
function unpackSpans(numbers) {
  const spans = [];
  for (let i = 0, ns = 0, step = 0; i < numbers.length; i += 4) {
    const from = (ns += numbers[i]) / 1e9;
    spans.push({ from, to: (ns += numbers[i + 1]) / 1e9, activity: numbers[i + 2], step: step += numbers[i + 3] });
  }
  return spans;
}

// A run that hangs ends as its last node begins to wait, so that wait has no length. This draws it on.
function prolongHang(timeline, step) {
  const { lanes, events, end } = timeline;
  const [waiting, down] = ["waiting", "down"].map((name) => ACTIVITIES.indexOf(name));
  timeline.end += 2 * step;
  for (const { name, spans } of lanes) {
    const last = spans.at(-1);
    const hasFinished = events.some(({ kind, node }) => kind === "left" && node === name);
    if (!last || last.to < end - 1e-9 || hasFinished) continue;
    spans.push({ from: end, to: timeline.end, activity: last.activity === down ? down : waiting, step: last.step, isEndless: true });
  }
}

// What only the summary knows of.
function verdictEvents(summary) {
  return [["violation", summary?.violation ?? null], ["hung", summary?.outcome === "hung" ? summary.time : null]]
    .filter(([, time]) => time !== null).map(([kind, time]) => ({ kind, time, node: "the job" }));
}

function unpackTimeline({ timeline, summary }) {
  const rounds = timeline.rounds.map(([from, to, step, phase, timedOut, arrived, expected, last]) =>
    ({ from, to, step, phase, timedOut, arrived, expected, last }));
  const lanes = timeline.lanes.map(({ name, spans }) => ({ name, spans: unpackSpans(spans) }));
  const diagnosed = summary?.incident?.nodes ?? [];
  const events = [...timeline.events, ...verdictEvents(summary)].sort((a, b) => a.time - b.time);
  const eventCount = timeline.eventCount + events.length - timeline.events.length;
  const unpacked = { end: timeline.end, rounds, lanes, events, eventCount, diagnosed, culprit: diagnosed.at(-1) };
  unpacked.step = usualStep(unpacked);
  if (summary?.outcome === "hung") prolongHang(unpacked, unpacked.step);
  return unpacked;
}

// Of many lanes, a few of each sort tell the story. A sort is a role and the first fault to hit it.
function tellingLanes({ lanes, events, diagnosed }) {
  if (lanes.length <= LANES_AT_FIRST) return lanes;
  const seen = new Map();
  return lanes.filter(({ name }) => {
    const sort = `${name.split(":")[0]} ${events.find(({ node, fault }) => node === name && fault)?.fault}`;
    seen.set(sort, (seen.get(sort) ?? 0) + 1);
    return seen.get(sort) <= LANES_PER_SORT || diagnosed.slice(-LANES_PER_SORT).includes(name);
  });
}

// How long a trainer's step usually takes: the scale at which the lanes can be read.
function usualStep({ lanes, end }) {
  const gaps = lanes.filter(({ name }) => name.startsWith("trainer")).flatMap(({ spans }) => {
    const starts = spans.filter((span, i) => i > 0 && span.step === spans[i - 1].step + 1);
    return starts.slice(1).map((span, i) => span.from - starts[i].from);
  }).filter((gap) => gap > 0).sort((a, b) => a - b);
  const work = lanes.flatMap(({ spans }) => spans.filter((span) => span.activity === 0).slice(0, 1));
  return gaps[gaps.length >> 1] ?? (work.length ? least(work.map(({ from, to }) => to - from)) : end / STEPS_IN_VIEW);
}

// A timeout can last a million steps. To show both the steps that led to it and its end, the
// middle of the wait is drawn as wide as a step or two.
function foldFor(from, to, step) {
  return to - from < 10 * step ? null : { from: from + 1.5 * step, to: to - step, width: 1.5 * step };
}

// The trouble to open at: the diagnosed incident, or else the first fault.
function troubleWindow({ summary }, { events, lanes }, step) {
  const incident = summary?.incident;
  if (incident) {
    const waitBegan = Math.min(incident.opened ?? incident.since ?? incident.time, incident.time);
    const causeIsNear = incident.since !== null && waitBegan - incident.since < 10 * step;
    const began = causeIsNear ? Math.min(incident.since, waitBegan) : waitBegan;
    const ended = Math.min(summary.time, incident.until ?? incident.time);
    return { name: summary.outcome === "completed" ? "Costliest incident" : "Failure",
      from: began - 3 * step, to: ended + 2 * step, fold: foldFor(waitBegan, ended, step) };
  }
  const violation = summary?.violation ?? null;
  const event = violation === null ? events.find((each) => eventTone(each) && (each.time > 0 || each.kind !== "fault_began")) : { time: violation };
  if (!event) return null;
  const absence = lanes.find(({ name }) => name === event.node)?.spans
    .find(({ activity, to }) => ACTIVITIES[activity] === "down" && to > event.time);
  const end = absence && absence.from <= event.time + step ? absence.to : event.time;
  return { name: violation === null ? "First fault" : "Violation", from: event.time - 3 * step, to: end + 4 * step,
    fold: foldFor(event.time, end, step) };
}

function presetWindows(run, timeline, step) {
  const { end } = timeline;
  const reach = STEPS_IN_VIEW * step;
  const ends = end > 2 * reach ? [{ name: "Start", from: 0, to: reach }, { name: "End", from: end - reach, to: end }] : [];
  return [troubleWindow(run, timeline, step), ...ends, { name: "Whole run", from: 0, to: end }].filter(Boolean)
    .map((preset) => ({ ...preset, from: Math.max(0, preset.from), to: Math.min(end, preset.to) }));
}

// Time as it is drawn, with the fold shortened; and back.
function folded(fold, time) {
  if (!fold || time <= fold.from) return time;
  const length = fold.to - fold.from;
  return time >= fold.to ? time - length + fold.width : fold.from + (time - fold.from) * fold.width / length;
}

function unfolded(fold, drawn) {
  return folded(fold && { from: fold.from, to: fold.from + fold.width, width: fold.to - fold.from }, drawn);
}

function viewOf({ from, to, fold }, left, right) {
  const [low, high] = [folded(fold, from), folded(fold, to)];
  return { from, to, fold, left, right, x: (time) => left + (right - left) * (folded(fold, time) - low) / (high - low) };
}

// Scales a window by `factor` about the point at `anchor`, and moves it by `shift`. Both of those
// are shares of its width.
function moved({ from, to, fold }, end, { factor = 1, anchor = 0.5, shift = 0 }) {
  const [low, high, limit] = [from, to, end].map((time) => folded(fold, time));
  const width = clamp((high - low) * factor, Math.max(1e-8, end * 1e-12), limit);
  const start = clamp(low + (high - low) * (anchor + shift) - width * anchor, 0, limit - width);
  return { from: unfolded(fold, start), to: start + width >= limit ? end : unfolded(fold, start + width), fold };
}

// The whole run as a strip, with its troubles and the window.
function drawMap({ events, end }, { from, to, left, right }) {
  const x = (time) => left + (right - left) * time / end;
  const width = Math.max(3, x(to) - x(from));
  return [svg("text", { x: 0, y: 12 }, "whole run"),
    svg("path", { class: "track", d: box(left, 2, right - left, 12) }),
    svg("path", { class: "window", d: box(Math.min(x(from), right - width), 2, width, 12) }),
    events.filter(eventTone).map((event) =>
      svg("path", { class: "solid", style: colored(eventTone(event)), d: box(x(event.time) - 1, 4, 2, 8) })),
    svg("text", { x: left, y: 28 }, "0"), svg("text", { x: right, y: 28, "text-anchor": "end" }, duration(end, 4))];
}

function listenToLanes(element, currentView, move) {
  const width = () => currentView().right - currentView().left;
  const anchor = (event) => clamp((event.clientX - element.getBoundingClientRect().left - currentView().left) / width(), 0, 1);
  const keys = { ArrowLeft: { shift: -0.2 }, ArrowRight: { shift: 0.2 }, "+": { factor: 0.5 }, "=": { factor: 0.5 }, "-": { factor: 2 } };
  let heldAt = 0;
  fill(element, {
    pointerdown(event) { heldAt = event.clientX; element.setPointerCapture(event.pointerId); },
    pointermove(event) {
      if (!element.hasPointerCapture(event.pointerId)) return;
      move({ shift: (heldAt - event.clientX) / width() });
      heldAt = event.clientX;
    },
    dblclick: (event) => move({ factor: 0.4, anchor: anchor(event) }),
    wheel(event) {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      move({ factor: Math.exp(clamp(event.deltaY, -40, 40) / 100), anchor: anchor(event) });
    },
    keydown: (event) => keys[event.key] && !event.ctrlKey && !event.metaKey && move(keys[event.key]),
  }, []);
}

function timelineNotes({ cluster }, { lanes }, recorded, showAll) {
  const nodes = sum(Object.values(cluster));
  const hasGaps = lanes.some(({ spans }) => spans.some((span) => span.activity === NOT_RECORDED));
  return [
    lanes.length > 0 && lanes.length < nodes &&
      `${count(lanes.length)} of ${count(nodes)} nodes are shown: the first of each role, and of those in trouble. `,
    lanes.length < recorded && [html("button", { class: "link", click: showAll }, `Show all ${recorded} in the record`), ". "],
    hasGaps && "Hatching is what the record leaves out. ",
    "Drag to move; double-click, or hold Ctrl and scroll, to zoom."];
}

function timelineSection(run) {
  const recorded = unpackTimeline(run);
  const timeline = { ...recorded, lanes: tellingLanes(recorded) };
  const { end, step } = timeline;
  if (!end || !(timeline.lanes.length || timeline.rounds.length || timeline.events.length)) return null;
  const presets = presetWindows(run, timeline, step);
  let [shown] = presets;
  let view;

  const lanes = svg("svg", { class: "lanes", tabindex: 0, role: "img", "aria-label": "What each node did" });
  const map = svg("svg", { class: "map", height: 32 });
  const notes = note();
  const picture = drawing((width) => {
    view = viewOf(shown, 6 + most(["whole run", ...timeline.lanes.map(({ name }) => name)].map(textWidth)), width - 10);
    for (const part of [lanes, map, notes]) part.replaceChildren();
    buttons.forEach((button, i) => button.setAttribute("aria-pressed", presets[i] === shown));
    fill(lanes, { width, height: lanesBottom(timeline) + 24 }, [drawLanes(view, timeline)]);
    fill(notes, {}, timelineNotes(run, timeline, recorded.lanes.length, showAll));
    fill(map, { width }, [drawMap(timeline, view)]);
  });
  const show = (next) => { shown = next; picture.redraw(); };
  const showAll = () => { timeline.lanes = recorded.lanes; picture.redraw(); };
  const move = (how) => show(moved(shown, end, how));
  const goTo = (time, reach) => show(moved({ from: time - reach / 2, to: time + reach / 2 }, end, {}));
  const buttons = presets.map((preset) => html("button", { click: () => show(preset) }, preset.name));
  const zoom = (text, label, factor) => html("button", { "aria-label": label, click: () => move({ factor }) }, text);

  listenToLanes(withTip(lanes, (x, y) => describePoint(view, timeline, x, y)), () => view, move);
  map.addEventListener("click", (event) => goTo(
    end * (event.clientX - map.getBoundingClientRect().left - view.left) / (view.right - view.left),
    folded(shown.fold, shown.to) - folded(shown.fold, shown.from)));
  return html("section", { id: "timeline" },
    html("div", { class: "row spread" }, html("h2", {}, "Timeline"),
      html("div", { class: "buttons" }, buttons, zoom("−", "Zoom out", 2), zoom("+", "Zoom in", 0.5))),
    legend([...activityLegend(), ...(timeline.rounds.length ? [{ color: "round", name: "barrier, from the first arrival" }] : [])]),
    fill(picture, {}, [lanes, map]), notes,
    eventList(timeline, (time) => goTo(time, STEPS_IN_VIEW * step)));
}

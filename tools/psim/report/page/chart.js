// Axes, and the marks that go between them.

const CHART = { height: 230, top: 14, bottom: 38, right: 12 };

const pathThrough = (points) => `M${points.map(([x, y]) => `${x.toFixed(1)},${y.toFixed(1)}`).join("L")}`;

// Of labels centred at their `x`, those that touch neither an earlier one nor the edges.
function uncrowded(labels, from, to) {
  const kept = [];
  for (const label of labels) {
    const half = textWidth(label.text) / 2;
    const isClear = (other) => Math.abs(other.x - label.x) > half + textWidth(other.text) / 2 + 4;
    if (label.x - half >= from && label.x + half <= to && kept.every(isClear)) kept.push(label);
  }
  return kept;
}

const shortened = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

function drawAxes(plot, xAxis, yTicks) {
  const { left, right, bottom } = plot;
  const room = xAxis.names ? Math.max(8, Math.floor((right - left) / xAxis.names.length / 7) - 1) : 99;
  const xTicks = axisTicks(xAxis, (right - left) / 70)
    .map(({ value, text }) => ({ x: plot.x(value), text: shortened(text, room) }));
  return [
    yTicks.map(({ value, text }) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: plot.y(value), y2: plot.y(value) }),
      svg("text", { x: left - 6, y: plot.y(value) + 4, "text-anchor": "end" }, text)]),
    uncrowded(xTicks, 0, right + CHART.right).map(({ x, text }) => [
      svg("line", { class: "axis", x1: x, x2: x, y1: bottom, y2: bottom + 4 }),
      svg("text", { x, y: bottom + 17, "text-anchor": "middle" }, text)]),
    svg("line", { class: "axis", x1: left, x2: right, y1: bottom, y2: bottom }),
    svg("text", { x: (left + right) / 2, y: bottom + 34, "text-anchor": "middle" }, xAxis.title),
  ];
}

// `draw(plot)` returns the marks. It may push {x, y, text} onto plot.tips.
function chart({ title, caption, x, y, draw }) {
  const picture = drawing((width) => {
    const yTicks = axisTicks(y, 5);
    const left = 10 + most([20, ...yTicks.map(({ text }) => textWidth(text))]);
    const plot = { left, right: width - CHART.right, bottom: CHART.height - CHART.bottom, tips: [] };
    plot.x = axisScale(x, plot.left, plot.right);
    plot.y = axisScale(y, plot.bottom, CHART.top);
    const image = svg("svg", { width, height: CHART.height, role: "img", "aria-label": title },
      drawAxes(plot, x, yTicks), draw(plot));
    return withTip(image, (atX, atY) => {
      const distance = (tip) => Math.hypot(tip.x - atX, (tip.y - atY) / 5);
      const nearest = least(plot.tips.map(distance));
      return nearest < 40 && plot.tips.find((tip) => distance(tip) === nearest).text;
    });
  });
  return html("figure", {}, html("h3", {}, title), html("figcaption", {}, caption ?? y.title), picture);
}

function drawCurve(points, color) {
  if (points.length === 1) return drawDot(points[0], color);
  return svg("path", { class: "curve", style: colored(color), d: pathThrough(points) });
}

function drawDot([cx, cy], color) {
  return svg("circle", { class: "solid", style: colored(color), cx, cy, r: 3.5 });
}

// Dashed uprights for marks of {value, text, tone}. Earlier ones win the room for a label.
function drawMarkers(plot, marks) {
  const placed = marks.map((mark) => ({ ...mark, at: plot.x(mark.value) })).map((mark) => {
    const half = textWidth(mark.text) / 2;
    return { ...mark, x: clamp(mark.at, plot.left + half, plot.right + CHART.right - half) };
  });
  return [
    placed.map(({ at, tone }) =>
      svg("line", { class: `marker ${tone ?? ""}`, x1: at, x2: at, y1: CHART.top, y2: plot.bottom })),
    uncrowded(placed, 0, Infinity).map(({ x, text, tone }) =>
      svg("text", { class: tone ? `toned ${tone}` : "", x, y: CHART.top - 4, "text-anchor": "middle" }, text)),
  ];
}

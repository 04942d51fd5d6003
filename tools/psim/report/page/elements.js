// Building the page. Strings only ever become text nodes, so no name from a scenario is markup.
"use strict";

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const colored = (name) => `--color: var(--${name})`;
const seriesColor = (index) => `series-${index % 8}`;
const note = (...children) => html("p", { class: "note" }, children);
const badge = (tone, text) => html("span", { class: `badge ${tone}` }, text);
const swatch = (color) => html("i", { class: "swatch", style: colored(color) });
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const sum = (values) => values.reduce((a, b) => a + b, 0);
const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const most = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);

// Text is placed before it can be measured. This errs on the wide side.
const textWidth = (text) => 7 * text.length;

function section(id, title, ...children) {
  return html("section", { id }, html("h2", {}, title), children);
}

function legend(entries) {
  return html("div", { class: "legend" },
    entries.map(({ color, name }) => html("span", {}, swatch(color), name)));
}

function table(columns, rows) {
  const row = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  return html("div", { class: "scroll" }, html("table", {},
    html("thead", {}, row("th", columns)), html("tbody", {}, rows.map((cells) => row("td", cells)))));
}

// A box that is drawn at the next drawAll(), and whenever the window changes size. `draw(width)`
// returns its contents, or changes them in place. The real width keeps text legible on a phone.
function drawing(draw) {
  const frame = html("div", { class: "drawing" });
  frame.redraw = () => {
    const contents = draw(Math.max(240, frame.clientWidth));
    if (contents) frame.replaceChildren(contents);
  };
  return frame;
}

function drawAll() {
  for (const frame of document.querySelectorAll(".drawing")) frame.redraw();
}

function showTip(event, text) {
  const tip = document.getElementById("tip");
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = "0";
  const { width, height } = tip.getBoundingClientRect();
  const above = event.clientY - height - 12;
  tip.style.left = `${clamp(event.clientX + 12, 4, document.body.parentNode.clientWidth - width - 4)}px`;
  tip.style.top = `${above > 0 ? above : event.clientY + 16}px`;
}

// `describe(x, y)` gives the tooltip for a point of the element, or nothing.
function withTip(element, describe) {
  const point = (event) => {
    const { left, top } = element.getBoundingClientRect();
    showTip(event, describe(event.clientX - left, event.clientY - top));
  };
  const leave = (event) => event.pointerType === "touch" || showTip(event, "");
  return fill(element, { pointermove: point, pointerdown: point, pointerleave: leave }, []);
}

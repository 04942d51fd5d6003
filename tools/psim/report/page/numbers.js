// Numbers as words, and the scales that place them. Times are seconds.

const TIME_UNITS = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"], [1e-3, "ms"], [1e-6, "us"], [1e-9, "ns"]];

const rounded = (value, digits) => Number(value.toPrecision(digits));
const count = (value) => value.toLocaleString("en-US");
const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
const percent = (share) => `${rounded(100 * share, share < 0.1 ? 2 : 3)}%`;

function figure(value, digits = 4) {
  if (!Number.isFinite(value)) return "–";
  const size = Math.abs(value);
  if (size >= 1e9 || (size > 0 && size < 1e-4)) return rounded(value, digits).toExponential();
  return size >= 1000 ? count(Math.round(value)) : String(rounded(value, digits));
}

// Two of a unit, so that a timeout of 90s is not called 1.5min.
function timeUnit(seconds) {
  const size = Math.abs(seconds) * (1 + 1e-9);
  return TIME_UNITS.find(([unit]) => size >= (unit > 1 ? 2 * unit : unit)) ?? TIME_UNITS.at(-1);
}

function duration(seconds, digits = 3) {
  if (!Number.isFinite(seconds)) return "–";
  const [unit, name] = timeUnit(seconds);
  return seconds === 0 ? "0" : figure(seconds / unit, digits) + name;
}

// A time since the start, in seconds like the diagnosis, with digits down to `resolution`.
function moment(seconds, resolution = seconds < 0.1 ? 1e-6 : 1e-3) {
  return `${seconds.toFixed(clamp(Math.ceil(-Math.log10(resolution) - 1e-9), 0, 9))}s`;
}

function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= rough * (1 - 1e-9));
}

function multiples(low, high, step) {
  const first = Math.ceil(low / step - 1e-9);
  const length = clamp(Math.floor(high / step + 1e-9) - first + 1, 0, 100);
  return Array.from({ length }, (_, i) => (first + i) * step + 0);
}

// Each kind of quantity has a `text` for one value, and about `wanted` `ticks` for a range.
const NUMBER = {
  text: figure,
  ticks: (low, high, wanted) => multiples(low, high, roundStep((high - low) / wanted))
    .map((value) => ({ value, text: figure(value, 8) })),
};
const WHOLE = {
  text: figure,
  ticks: (low, high, wanted) => NUMBER.ticks(low, high, Math.min(wanted, high - low)),
};
const SHARE = {
  text: percent,
  ticks: (low, high, wanted) =>
    NUMBER.ticks(low, high, wanted).map(({ value }) => ({ value, text: percent(value) })),
};
const TIME = {
  text: duration,
  ticks(low, high, wanted) {
    const [unit, name] = timeUnit(Math.max(-low, high));
    return NUMBER.ticks(low / unit, high / unit, wanted)
      .map(({ value, text }) => ({ value: value * unit, text: value ? text + name : "0" }));
  },
};

function logTicks(kind, low, high, wanted) {
  const decades = Math.log10(high / low);
  const factors = 3 * decades <= wanted + 2 ? [1, 2, 5] : [1];
  return multiples(Math.log10(low) - 1, Math.log10(high), Math.max(1, Math.ceil(decades / wanted)))
    .flatMap((exponent) => factors.map((factor) => factor * 10 ** exponent))
    .filter((value) => value >= low && value <= high)
    .map((value) => ({ value, text: kind.text(value) }));
}

// An axis is {title, kind, low, high, isLog}, or {title, names} for categories at 0, 1, 2 and so on.
function axisTicks(axis, wanted) {
  if (axis.names) return axis.names.map((text, value) => ({ value, text }));
  return axis.isLog ? logTicks(axis.kind, axis.low, axis.high, wanted)
    : axis.kind.ticks(axis.low, axis.high, wanted);
}

function axisScale(axis, from, to) {
  const bend = axis.isLog ? Math.log : (value) => value;
  const [low, high] = axis.names ? [-0.5, axis.names.length - 0.5] : [bend(axis.low), bend(axis.high)];
  return (value) => from + (to - from) * (bend(value) - low) / (high - low);
}

// An axis with room for `values`. It is logarithmic if it may be and they span a wide range.
function axisFor(title, kind, values, { mayBeLog = false, fromZero = false } = {}) {
  const [low, high] = values.length ? [least(values), most(values)] : [0, 1];
  if (mayBeLog && low > 0 && high / low > 30) {
    const margin = (high / low) ** 0.04;
    return { title: `${title}, log scale`, kind, low: low / margin, high: high * margin, isLog: true };
  }
  const margin = 0.05 * (high - (fromZero ? 0 : low) || Math.abs(high) || 1);
  const floor = low >= 0 && (fromZero || low < margin) ? 0 : low - margin;
  return { title, kind, low: floor, high: high + margin };
}

// Faults, timeouts and changes of membership, in words.

// For each kind: its tone if it is trouble, and what follows the node's name.
const EVENT_KINDS = {
  crashed: ["bad", () => "crashed"],
  paused: ["bad", () => "paused"],
  timed_out: ["bad", ({ detail }) => `timed out at the ${detail.replace("_", " ")}`],
  gave_up: ["bad", ({ detail, peer }) => `gave up${detail ? ` its ${detail}` : ""}${peer ? ` to ${peer}` : ""}`],
  aborted: ["bad", () => "ended the job"],
  hung: ["bad", () => "hung"],
  violation: ["bad", () => "broke an invariant"],
  diverged: ["bad", () => "diverged"],
  fault_began: ["warn", ({ faultKind }) => `began a ${faultKind} fault`],
  fault_ended: [undefined, ({ faultKind }) => `ended a ${faultKind} fault`],
  dropped: ["warn", (event) => `lost a ${describeMessage(event)}`],
  delayed: ["warn", (event) => `had a ${describeMessage(event)} delayed`],
  duplicated: ["warn", (event) => `had a ${describeMessage(event)} duplicated`],
  evicted: ["warn", () => "was evicted"],
  left: [undefined, () => "finished"],
  saved: [undefined, () => "saved a checkpoint"],
  recovering: ["warn", () => "began a rollback"],
  recovered: [undefined, () => "finished the rollback"],
  took_over: ["warn", () => "took over its shard"],
  replaced: [undefined, () => "learned that it had been replaced"],
  copying: [undefined, ({ peer }) => `began to copy its shard to ${peer}`],
  rejoining: [undefined, () => "asked to join again"],
};

const describeMessage = ({ detail, peer }) => `${detail || "message"}${peer ? ` (peer ${peer})` : ""}`;
const isAlarm = ({ kind }) => ["timed_out", "hung", "violation"].includes(kind);
const eventWeight = (event) => isAlarm(event) + (eventTone(event) === "bad");
const eventTone = (event) => EVENT_KINDS[event.kind]?.[0];

function eventLabel({ kind, detail, fault, faultKind }) {
  if (["dropped", "delayed", "duplicated"].includes(kind)) return `${detail} ${kind}`;
  const word = kind === "fault_began" ? faultKind : kind.replace("_", " ");
  return fault && eventTone({ kind }) ? `${word}: ${shortened(fault, 20)}` : word;
}

function describeEvent(event) {
  const deed = EVENT_KINDS[event.kind]?.[1](event) ?? event.kind.replace("_", " ");
  const step = event.step ? ` in step ${count(event.step)}` : "";
  return `${event.node} ${deed}${step}${event.fault ? `, by [fault ${event.fault}]` : ""}`;
}

function eventList({ events, eventCount }, goTo) {
  if (!events.length) return null;
  const cut = eventCount > events.length ? `; the first of each kind and those near the failure are listed` : "";
  const row = (event) => [
    html("button", { class: "link", click: () => goTo(event.time) }, moment(event.time)), describeEvent(event)];
  return html("details", {}, html("summary", {}, counted(eventCount, "event"), cut),
    table(["time", "event"], events.map(row)));
}

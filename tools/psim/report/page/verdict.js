// What happened, in words; where each node's time went; and the scenario.

const ACTIVITIES = ["computing", "transferring", "waiting", "down"];
const LABEL_TONES = { cause: "bad", FAILED: "bad", violation: "bad", warning: "warn" };

const activityLegend = () => ACTIVITIES.map((name) => ({ color: name, name }));
const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

function outcomeTone({ outcome, incident }) {
  if (outcome === "completed") return incident ? "warn" : "good";
  return outcome === "stopped" ? "warn" : "bad";
}

function verdictBadges({ summary }) {
  if (!summary) return [badge("warn", "unfinished")];
  const expected = summary.outcome === "completed" ? "passed" : "passed: this was expected";
  return [badge(outcomeTone(summary), summary.outcome),
    summary.passed ? badge("good", expected) : badge("bad", "failed")];
}

function describeSetting({ summary, cluster }) {
  const roles = Object.entries(cluster).filter(([, nodes]) => nodes)
    .map(([role, nodes]) => counted(nodes, role.slice(0, -1)));
  if (!summary) return roles.join(", ");
  return [summary.mode && `${summary.mode} mode`, roles.join(", "), summary.clock && `${summary.clock} clock`,
    summary.clock && `seed ${summary.seed}`].filter(Boolean).join(" · ");
}

// "(job.ini:12)" leads to that line of the scenario.
function withLineLink(text) {
  const [, before, place, line] = text.match(/^(.*\] \()(?:.*\/)?(.*:(\d+))\)$/) ?? [];
  return place ? [before, html("a", { href: `#line-${line}` }, place), ")"] : text;
}

function statements(lines) {
  return lines.length > 0 && html("dl", {}, lines.map(([label, text]) => [
    html("dt", { class: LABEL_TONES[label] }, label),
    html("dd", { class: LABEL_TONES[label] }, withLineLink(text))]));
}

function verdictSection(run, isOneOfMany) {
  const { summary, words } = run;
  const isAlarming = ([label]) => label in LABEL_TONES;
  const tone = !summary ? "warn" : summary.passed ? outcomeTone(summary) : "bad";
  return html("section", { id: "verdict", class: tone },
    html("div", { class: "row" }, isOneOfMany && html("h3", {}, swatch(run.color), run.name),
      verdictBadges(run), html("span", { class: "note" }, describeSetting(run))),
    html("h2", {}, capitalized(words.headline)),
    statements([...words.diagnosis, ...words.checks.filter(isAlarming)]),
    summary && html("div", { class: "pair" },
      statements(words.results), statements(words.checks.filter((line) => !isAlarming(line)))));
}

function shareRow(row, end) {
  const parts = ACTIVITIES.map((name, i) => ({ name, time: row.spent[i], share: row.spent[i] / end }))
    .filter(({ time }) => time > 0);
  const bar = html("div", { class: "bar" }, parts.map(({ name, share }) =>
    html("span", { style: `${colored(name)}; width: ${100 * share}%` })));
  const main = parts.find(({ time }) => time === most(row.spent));
  const remarks = [main ? `${percent(main.share)} ${main.name}` : "never started"];
  if (row.keptWaiting >= 0.005 * end) remarks.push(`kept the others waiting ${duration(row.keptWaiting)}`);
  const label = row.nodes > 1 ? `${count(row.nodes)} ${row.name}s` : row.name;
  const tip = [label, ...parts.map(({ name, time, share }) => `${name} ${duration(time)}, ${percent(share)}`)];
  return [html("span", { class: row.nodes > 1 ? "group" : undefined }, label),
    withTip(bar, () => tip.join("\n")), html("span", { class: "note" }, remarks.join("; "))];
}

function nodesSection(run) {
  if (!run.nodes.length || !run.timeline.end) return null;
  return section("nodes", "Where each node's time went",
    legend([...activityLegend(), { color: "well", name: "not started, or finished" }]),
    html("div", { class: "shares" }, run.nodes.map((row) => shareRow(row, run.timeline.end))),
    run.nodes.some((row) => row.nodes > 1) &&
      note("A role's bar is the mean of its nodes. Below it are those that stand out most, and those in the diagnosis."));
}

function sourceLine(text, number, marks) {
  const mark = marks.find(({ first, last }) => number >= first && number <= last);
  const [code] = text.split(/(?:^|\s)[#;]/);
  return html("div", { id: `line-${number}`, class: mark?.tone },
    html("span", { class: "number" }, String(number)),
    html("code", {}, code, html("span", { class: "comment" }, text.slice(code.length))),
    mark?.first === number && html("span", { class: "remark" }, mark.remark));
}

function scenarioSection({ scenario }) {
  const lines = scenario.text.replace(/\n$/, "").split("\n");
  const save = html("a", {
    class: "note", download: "replay.ini",
    href: URL.createObjectURL(new Blob([scenario.text], { type: "text/plain" })),
  }, "Save as replay.ini");
  return html("section", { id: "scenario" },
    html("div", { class: "row spread" }, html("h2", {}, "Scenario"), save),
    scenario.text.trim()
      ? html("div", { class: "source scroll" }, lines.map((text, i) => sourceLine(text, i + 1, scenario.marks)))
      : note("It is empty: every key has its default."),
    note("As it ran, with the command line's overrides written in."));
}

// The settings in which the runs differ.
function differingKeys(runs) {
  const keys = new Set(runs.flatMap((run) => Object.keys(run.scenario.settings)));
  return [...keys].filter((key) => new Set(runs.map((run) => run.scenario.settings[key])).size > 1);
}

function comparisonSection(runs, chosen, choose) {
  const keys = differingKeys(runs);
  const picker = (run) => html("button", { "aria-pressed": run === chosen, click: () => choose(run) },
    swatch(run.color), run.name);
  const figures = ({ summary }) => (summary ? [duration(summary.time, 4),
    summary.goodput === null ? "–" : percent(summary.goodput), count(summary.updates),
    figure(summary.loss), duration(summary.meanStep), figure(summary.meanStaleness, 3)] : Array(6).fill("–"));
  const verdict = (run) => html("div", { class: "buttons", style: "flex-wrap: nowrap" }, verdictBadges(run));
  return section("runs", "Runs",
    table(["", "verdict", "time", "goodput", "updates", "loss", "mean step", "mean staleness"],
      runs.map((run) => [picker(run), verdict(run), ...figures(run)])),
    keys.length > 0 && html("details", { open: keys.length <= 6 ? "" : undefined },
      html("summary", {}, `The scenarios differ in ${counted(keys.length, "key")}`),
      table(["", ...runs.map((run) => [swatch(run.color), run.name])],
        keys.map((key) => [key, ...runs.map((run) => run.scenario.settings[key] ?? "–")]))),
    note("The charts overlay all runs. Choose one for its diagnosis, timeline and scenario."));
}

// Puts the page together from the data that `psim report` wrote into it.

function pageFooter(version, runs) {
  const digest = runs.length === 1 && runs[0].summary && ` · ${runs[0].name} · digest ${runs[0].summary.digest}`;
  return html("footer", {}, `psim ${version}`, digest);
}

// Of a job that failed, one asks what happened; of any other, where its time went.
function leadingSections(chosen, runs) {
  const [timeline, costs] = [timelineSection(chosen), [costsSection(chosen), progressSection(runs)]];
  return ["completed", "stopped"].includes(chosen.summary?.outcome) ? [costs, timeline] : [timeline, costs];
}

function showReport(report, chosen) {
  const { runs, sweeps } = report;
  const page = html("main", {},
    html("header", {}, html("h1", {}, report.title)),
    runs.length > 1 && comparisonSection(runs, chosen, (run) => showReport(report, run)),
    chosen && [verdictSection(chosen, runs.length > 1), leadingSections(chosen, runs), lossSection(runs),
      spreadSection(runs), nodesSection(chosen), scenarioSection(chosen)],
    sweeps.map(sweepSections),
    pageFooter(report.version, runs));
  document.querySelector("main").replaceWith(page);
  drawAll();
  const guilty = page.querySelector(".source .bad");
  if (guilty) guilty.parentNode.scrollTop = guilty.offsetTop - 100;
}

function readReport() {
  const bytes = Uint8Array.from(atob(document.getElementById("data").textContent), (c) => c.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

async function start() {
  const report = await readReport();
  report.runs.forEach((run, index) => { run.color = seriesColor(index); });
  const troubled = report.runs.find(({ summary }) => summary && !summary.passed) ??
    report.runs.find(({ summary }) => summary?.incident);
  showReport(report, troubled ?? report.runs[0]);
  addEventListener("resize", drawAll);
  addEventListener("beforeprint", drawAll);
  addEventListener("scroll", (event) => showTip(event, ""));
}

start();

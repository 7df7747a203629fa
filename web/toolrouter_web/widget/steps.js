// The tools that a turn used, each as one line that opens to its arguments and result.

/**
 * The steps worth a line. A search for the visitor's own words would only echo the question.
 * @param {Turn} turn
 */
function visibleSteps({ steps, question = "" }) {
  return steps.filter(({ tool, args, ok }) => {
    const searchedQuestion = tool === SEARCH_TOOL && isSameText(String(args?.q ?? ""), question);
    return !searchedQuestion || ok === false;
  });
}

/** @param {Step} step */
function renderStep({ tool, args, ok, text }) {
  const isSearch = tool === SEARCH_TOOL;
  const summary = el(
    "summary",
    {},
    icon(isSearch ? "search" : "tool"),
    el(
      "span",
      {},
      isSearch ? say("searched") : toolLabel(tool),
      ok === false && say("tool_failed"),
    ),
  );
  /** @type {[string, string][]} */
  const rows = Object.entries(args ?? {}).map(([name, value]) => [
    argumentLabel(isSearch && name === "q" ? "query" : name),
    truncate(formatValue(value), MAX_STEP_TEXT),
  ]);
  if (text) rows.push([say("result"), text]);
  if (!rows.length) return el("div", {}, ...summary.childNodes);
  summary.append(icon("expand"));
  const step = el("details", {}, summary, descriptionList(rows));
  step.addEventListener("toggle", () => {
    if (step.open) scrollIntoLog(step);
  });
  return step;
}

/** @param {[string, string][]} rows Labels and their values, which are shown as plain text. */
function descriptionList(rows) {
  const list = el("dl");
  for (const [label, value] of rows) list.append(el("dt", {}, label), el("dd", {}, value));
  return list;
}

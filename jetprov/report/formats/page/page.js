const report = JSON.parse(byId("data").textContent);
const SIGNS = {
  failed: ["✕", "failed or new"], unknown: ["?", "could not be read"], warning: ["!", "warning"],
  known: ["≠", "known already"], changed: ["Δ", "changed"], info: ["i", "note"], waived: ["w", "waived"],
  passed: ["✓", "passed"], skipped: ["–", "skipped"],
};
const KINDS = ["gate", "drift", "rule", "task"];
const FIRST = { rows: 500, columns: 150, troubles: 12, names: 60 };

const rank = (check) => report.outcomes.indexOf(check.outcome);
const isQuiet = (check) => check.outcome === "passed" || check.outcome === "skipped";
const worstFirst = (one, other) => rank(one) - rank(other);

const checks = report.checks.map((values) => {
  const check = Object.fromEntries(report.fields.map((field, index) => [field, values[index]]));
  return { ...check, column: `${check.kind} ${check.name}` };
});
const boards = report.boards.map((board) => {
  const [status, ...others] = board.checks.map((number) => checks[number]);
  const own = others.toSorted(worstFirst);
  const told = own.filter((check) => !isQuiet(check));
  const words = [board.name, ...Object.values(board.facts), ...[status, ...told].flatMap((one) => [one.name, one.message])];
  return { ...board, status, checks: own, told, text: words.join("\n").toLowerCase(),
    columns: groupBy(others, (check) => check.column) };
});
const gates = report.plots.map((gate) => ({
  ...gate,
  lines: gate.lines.map(([row, points]) => ({
    board: boards[row], points: points.map(([time, value, limit, passed]) => ({ time, value, limit, passed })),
  })),
}));
boards.sort((one, other) => worstFirst(one.status, other.status) || other.told.length - one.told.length);

const view = { statuses: new Set(), column: null, ...FIRST };

function change(what) {
  Object.assign(view, what);
  show();
}

function chosenBoards() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  return boards.filter((board) =>
    (!view.statuses.size || view.statuses.has(board.status.word)) &&
    (board.news || !byId("news").checked) &&
    (!view.column || board.told.some((check) => check.column === view.column)) &&
    words.every((word) => board.text.includes(word)));
}

const word = (check) => make("span", { class: `word ${check.outcome}` }, check.word.replaceAll("_", " "));
const title = (check) => (check.kind === "board" ? [dim("board")] : [dim(`${check.kind} `), make("b", {}, check.name)]);

function details(check) {
  const hues = { "+": "passed", "-": "failed", "@": "info" };
  return [
    check.message && make("p", {}, check.message),
    check.evidence && make("pre", {}, check.evidence),
    check.diff && make("pre", { class: "diff" },
      check.diff.trimEnd().split("\n").map((line) => make("span", { class: hues[line[0]] ?? "" }, line))),
    check.remedy && make("p", { class: "remedy" }, check.remedy),
  ];
}

function showTroubles(chosen) {
  const all = chosen.flatMap((board) => {
    const { status, told } = board;
    const speaks = status.message || (status.outcome === "failed" && !told.length);
    return (speaks ? [status, ...told] : told).map((check) => ({ board, check }));
  }).filter(({ check }) => !view.column || check.column === view.column);
  const groups = [...groupBy(all, ({ check }) => `${check.word} ${check.column}`).values()]
    .sort((one, other) => worstFirst(one[0].check, other[0].check) || other.length - one.length);
  refill(byId("troubles"),
    groups.slice(0, view.troubles).map(trouble),
    groups.length > view.troubles && make("p", {}, link(`Show all ${groups.length}`, () => change({ troubles: Infinity }))),
    !groups.length && dim(chosen.length ? "Nothing." : "No board to show."));
}

function trouble(group) {
  const { check, board } = group[0];
  const count = new Set(group.map((one) => one.board)).size;
  const variants = [...groupBy(group, (one) => one.check).values()].sort((one, other) => other.length - one.length);
  const messages = new Set(variants.map(([one]) => one.check.message));
  const entry = make("details", {}, make("summary", {},
    make("span", {}, word(check)),
    make("span", {}, title(check)),
    make("span", {}, variants[0][0].check.message.split("\n")[0], messages.size > 1 && dim(` and ${counted(messages.size - 1, "other")}`)),
    dim(count === 1 ? board.name : counted(count, "board"))));
  const variant = (alike) => make("div", { class: "check" },
    make("div", { class: "names" },
      alike.slice(0, FIRST.names).map((one) => link(one.board.name, () => showBoard(one.board, check.column))),
      alike.length > FIRST.names && dim(`and ${alike.length - FIRST.names} more`)),
    details(alike[0].check));
  entry.addEventListener("toggle", () => filled(entry, {}, variants.map(variant)), { once: true });
  return entry;
}

function showPlots(node, chosen) {
  const wanted = new Set(chosen);
  refill(node, gates.map((gate) => {
    const lines = gate.lines.filter((line) => wanted.has(line.board));
    return lines.length && plot(gate, lines, showBoard);
  }));
  return node;
}

function chosenColumns(chosen) {
  const columns = new Map();
  for (const board of chosen) {
    for (const [key, own] of board.columns) {
      if (!columns.has(key)) columns.set(key, { ...own[0], troubled: 0 });
      if (!own.every(isQuiet)) columns.get(key).troubled += 1;
    }
  }
  return [...columns.values()]
    .filter((column) => column.troubled || byId("quiet").checked)
    .sort((one, other) => other.troubled - one.troubled);
}

function showMatrix(chosen) {
  const all = chosenColumns(chosen);
  const columns = all.slice(0, view.columns).sort((one, other) => KINDS.indexOf(one.kind) - KINDS.indexOf(other.kind));
  const edge = (index) => (columns[index].kind === columns[index - 1]?.kind ? "" : "first");
  const heading = (column, index) => make("th", { class: `column ${edge(index)}`, scope: "col" },
    make("button", { title: `${column.column}: trouble on ${counted(column.troubled, "board")}`,
      onclick: () => change({ column: column.column }) }, dim(`${column.kind} `), column.name));
  const cell = (board, column, index) => {
    const check = board.columns.get(column.column)?.toSorted(worstFirst)[0];
    const attributes = { class: `cell ${check?.outcome ?? ""} ${edge(index)}` };
    return make("td", check ? { ...attributes, title: `${check.column}: ${check.word}` } : attributes,
      check && SIGNS[check.outcome][0]);
  };
  const facts = { module: "Module", l4t: "L4T", power_mode: "Power mode" };
  const headings = ["Board", "Status", ...Object.values(facts)];
  const open = (board) => (event) => showBoard(board, columns[event.target.cellIndex - headings.length]?.column);
  const row = (board) => make("tr", { onclick: open(board) },
    make("th", { scope: "row" }, make("button", {}, board.name)),
    make("td", {}, word(board.status), board.news && dim(" news")),
    Object.keys(facts).map((key) => make("td", { class: "dim" }, board.facts[key])),
    columns.map((column, index) => cell(board, column, index)));
  refill(byId("matrix"),
    make("thead", {}, make("tr", {}, headings.map((text) => make("th", { scope: "col" }, text)), columns.map(heading))),
    make("tbody", {}, chosen.slice(0, view.rows).map(row)));
  const more = (key, total, noun) => total > view[key] &&
    make("p", {}, `The first ${view[key]} of ${total} ${noun}. `, link("Show more", () => change({ [key]: view[key] + FIRST[key] })));
  refill(byId("more"), more("rows", chosen.length, "boards"), more("columns", all.length, "checks"));
}

function showBoard(board, column) {
  const entry = (check) => make("div", { class: "check" }, make("div", {}, word(check), " ", title(check)), details(check));
  const first = board.checks.filter((check) => check.column === column);
  const others = board.checks.filter((check) => check.column !== column);
  const panel = refill(byId("board"),
    link("Close", closeBoard),
    make("h1", {}, board.name, " ", word(board.status)),
    make("div", { class: "check" }, details(board.status),
      make("dl", {}, Object.entries(board.facts).flatMap(([key, value]) =>
        [make("dt", { class: "dim" }, key.replaceAll("_", " ")), make("dd", {}, value)]))),
    [...first, ...others.filter((check) => !isQuiet(check))].map(entry),
    showPlots(make("div", { class: "plots" }), [board]),
    others.filter(isQuiet).map(entry));
  panel.hidden = false;
  panel.scrollTop = 0;
  panel.focus();
}

function closeBoard() {
  byId("board").hidden = true;
}

function show() {
  const chosen = chosenBoards();
  byId("count").textContent = `${chosen.length} of ${counted(boards.length, "board")}`;
  Object.assign(byId("check-filter"), { hidden: !view.column, textContent: `${view.column} ✕` });
  showTroubles(chosen);
  byId("plots-section").hidden = !showPlots(byId("plots"), chosen).childElementCount;
  showMatrix(chosen);
}

function statusChip([status, alike]) {
  const toggle = ({ currentTarget }) => {
    if (!view.statuses.delete(status)) view.statuses.add(status);
    currentTarget.setAttribute("aria-pressed", view.statuses.has(status));
    show();
  };
  return make("button", { class: `chip ${alike[0].status.outcome}`, "aria-pressed": false, onclick: toggle },
    `${alike.length} ${status.replaceAll("_", " ")}`);
}

byId("command").textContent = `jetprov ${report.command}`;
byId("run").textContent = `${report.started} · run ${report.run} · exit code ${report.exitCode}`;
refill(byId("caveats"), report.caveats.map((text) => make("p", { class: "caveat" }, text)));
refill(byId("statuses"), [...groupBy(boards, (board) => board.status.word)].map(statusChip));
refill(byId("legend"), report.outcomes.filter((outcome) => checks.some((check) => check.outcome === outcome)).map((outcome) =>
  make("span", {}, make("span", { class: `sign ${outcome}` }, SIGNS[outcome][0]), ` ${SIGNS[outcome][1]}`)));
byId("news-filter").hidden = !boards.some((board) => board.news);
// A small report fits whole; a large one starts with what has trouble.
byId("quiet").checked = new Set(checks.map((check) => check.column)).size <= 30;
for (const id of ["search", "news", "quiet"]) byId(id).addEventListener("input", show);
byId("check-filter").addEventListener("click", () => change({ column: null }));
document.addEventListener("keydown", (event) => event.key === "Escape" && closeBoard());
show();

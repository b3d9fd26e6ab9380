// What a point reads, where it goes wrong and its code, from the data of details.py.

const { targets: TARGETS } = DETAILS;
const UNSURE = TARGETS.length; // the last column of a confusion matrix

function bitsOf(packed) {
  const bytes = atob(packed);
  return (position) => (bytes.charCodeAt(position >> 3) >> (7 - (position & 7))) & 1;
}

// The positions in `pool` that a point's mask holds.
function chosen(pool = [], packed = "") {
  const has = bitsOf(packed);
  return [...pool.keys()].filter((position) => has(position));
}

function showBills({ bills, total }) {
  const lines = chosen(DETAILS.bills, bills).map((line) => DETAILS.bills[line]);
  fill("bills", lines.map(([names, price]) => html("tr", {}, named("td", names.join(", ")), html("td", {}, price))));
  byId("total").textContent = total;
}

function showColumns(point) {
  const lines = chosen(DETAILS.substitutes, point.substitutes).map((line) => DETAILS.substitutes[line]);
  const substitutes = new Map(lines.map(([name, ...others]) => [name, others.join(", ")]));
  const columns = chosen(DETAILS.columns, point.columns), shares = columns.map((column) => DETAILS.shares[column]);
  const items = columns.map((column) => {
    const name = DETAILS.columns[column], share = DETAILS.shares[column];
    const rank = html("span", { class: "rank" }, whole(shares.indexOf(share) + 1)); // equals share one
    const percentage = html("span", { class: "share" }, share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);
    const others = substitutes.has(name) ? html("small", {}, "or ", named("bdi", substitutes.get(name))) : "";
    return html("li", {}, rank, named("span", name), percentage, bar(share), others);
  });
  const longest = DETAILS.columns.reduce((most, name) => Math.max(most, name.length), 0);
  byId("columns").style.setProperty("--name", `${Math.min(Math.max(longest, 12), 40)}ch`);
  fill("columns", items);
}

function showTerms(terms) {
  const chip = (term) => named("span", DETAILS.terms[term]);
  fill("terms", terms.flatMap((own, target) =>
    own.length ? [html("div", {}, named("dt", TARGETS[target]), html("dd", {}, ...own.map(chip)))] : []));
}

function showLabels({ rows, precision, recall, f1 }) {
  const cell = (hundredths) => (hundredths < 0 ? "-" : (hundredths / 100).toFixed(2));
  const order = [...TARGETS.keys()].sort((a, b) => !rows[a] - !rows[b] || f1[a] - f1[b] || rows[b] - rows[a]);
  fill("labels", order.map((label) => html("tr", {},
    named("td", TARGETS[label]),
    html("td", {}, whole(rows[label])),
    html("td", {}, cell(precision[label])),
    html("td", {}, cell(recall[label])),
    html("td", { class: "barred" }, cell(f1[label]), bar(Math.max(f1[label], 0) / 100)),
    DETAILS.baselineF1 ? html("td", {}, cell(DETAILS.baselineF1[label])) : "",
  )));
}

// For each true class: its rows, how many of them were missed, and what they were taken for.
function classesOf({ steps, counts }) {
  const classes = TARGETS.map((name, index) => ({ name, index, rows: 0, missed: 0, said: new Map() }));
  let cell = 0;
  steps.forEach((step, i) => {
    cell += step;
    const own = classes[Math.floor(cell / (UNSURE + 1))], said = cell % (UNSURE + 1);
    own.rows += counts[i];
    own.missed += said === own.index || said === UNSURE ? 0 : counts[i];
    own.said.set(said, counts[i]);
  });
  return classes;
}

function showClasses(classes) {
  const answered = ({ rows, said }) => rows - (said.get(UNSURE) ?? 0);
  const error = (own) => (answered(own) ? own.missed / answered(own) : -1);
  const order = [...classes].sort((a, b) => error(b) - error(a) || b.missed - a.missed);
  fill("classes", order.map((own) => {
    const [mistake] = [...own.said].filter(([said]) => said !== own.index && said !== UNSURE).sort((a, b) => b[1] - a[1]);
    const taken = mistake ? [named("span", TARGETS[mistake[0]]), html("small", {}, ` in\u00a0${counted(mistake[1], "row")}`)] : [];
    return html("tr", {},
      named("td", own.name),
      html("td", {}, whole(own.rows)),
      html("td", { class: "barred wrong" }, answered(own) ? `${(100 * error(own)).toFixed(1)}%` : "-", bar(Math.max(error(own), 0))),
      html("td", { class: "name" }, ...taken),
    );
  }));
}

// Blue is as deep as a class's share of right rows, and orange as its count among the mistakes.
function drawConfusion(classes, width) {
  const cells = classes.flatMap((own) => [...own.said].map(([said, count]) => ({ own, said, count })));
  const most = cells.reduce((most, { own, said, count }) => (said === own.index || said === UNSURE ? most : Math.max(most, count)), 4);
  const nDigits = String(Math.max(...classes.map((own) => own.rows))).length;
  const columns = cells.some(({ said }) => said === UNSURE) ? [...TARGETS, "no answer"] : TARGETS;
  drawMatrix(byId("confusion"), width, {
    rows: TARGETS,
    columns,
    nColumns: columns.length,
    largestCell: 34,
    paint(cellWidth, cellHeight) {
      const size = Math.min(12, 0.75 * cellHeight, (1.45 * cellWidth) / Math.max(nDigits, 2));
      const picture = svg("g", { "font-size": size });
      for (const { own, said, count } of cells) {
        const kind = said === own.index ? "right" : said === UNSURE ? "unsure" : "wrong";
        const depth = kind === "wrong" ? Math.sqrt(count / most) : count / own.rows;
        const box = { x: said * cellWidth, y: own.index * cellHeight, width: cellWidth, height: cellHeight };
        picture.append(svg("rect", { ...box, class: kind, "fill-opacity": 0.15 + 0.85 * depth }));
        if (size < SMALLEST_TEXT) continue;
        const middle = { x: box.x + cellWidth / 2, y: box.y + cellHeight / 2 };
        picture.append(svg("text", { ...middle, class: `count ${depth > 0.65 ? `on-${kind}` : ""}` }, count));
      }
      return [picture];
    },
    describe: (row, column) =>
      `${TARGETS[row]}\n${row === column ? "right" : column === UNSURE ? "no answer" : `taken for ${TARGETS[column]}`}\n` +
      `in ${whole(classes[row].said.get(column) ?? 0)} of ${counted(classes[row].rows, "row")}`,
  });
}

function drawCode({ shape: [nClasses, nLearners], yes, no }, width) {
  const sides = Object.entries({ yes: bitsOf(yes), no: bitsOf(no) });
  drawMatrix(byId("code"), width, {
    rows: TARGETS.slice(0, nClasses),
    nColumns: nLearners,
    largestCell: 22,
    paint: (cellWidth, cellHeight) => sides.map(([side, has]) => {
      let d = "";
      for (let cell = 0; cell < nClasses * nLearners; cell++) {
        if (has(cell)) d += `M${cell % nLearners} ${Math.floor(cell / nLearners)}h1v1h-1z`;
      }
      return svg("path", { class: side, d, transform: `scale(${cellWidth} ${cellHeight})` });
    }),
    describe(row, column) {
      const [side] = sides.find(([, has]) => has(row * nLearners + column)) ?? ["ignored"];
      return `${TARGETS[row]}\nlearner ${column}: ${side}`;
    },
  });
}

// `width` is for paper, whose width a script cannot measure.
function drawMatrices(point, width) {
  if (point.confusion) drawConfusion(classesOf(point.confusion), width ?? byId("confusion").clientWidth);
  if (point.code) drawCode(point.code, width ?? byId("code").clientWidth);
}

function showDetails(point) {
  byId("scored").hidden = !(point.labels ?? point.confusion ?? point.scored);
  if (point.columns !== undefined) showColumns(point);
  if (point.total) showBills(point);
  if (point.next) byId("next").textContent = point.next;
  byId("text").hidden = !point.terms;
  if (point.terms) showTerms(point.terms);
  if (point.labels) showLabels(point.labels);
  if (point.confusion) showClasses(classesOf(point.confusion));
  drawMatrices(point);
}

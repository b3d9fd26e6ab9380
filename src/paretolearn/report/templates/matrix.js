// A matrix with a row for each class, drawn to the width that there is. Lengths are in pixels.

const SMALLEST_TEXT = 7, LOWEST_NAMED_ROW = 10, GUTTER = 6;
const NARROWEST_MATRIX = 200, TALLEST_MATRIX = 1300;
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `100px ${getComputedStyle(document.body).fontFamily}`;
const textWidth = (text, size) => (ruler.measureText(text).width * size) / 100;

// Names tend to differ at either end, so the middle goes.
function shortened(name, size, room) {
  const letters = [...name];
  let text = name;
  const fitting = Math.ceil((letters.length * room) / textWidth(name, size));
  for (let kept = Math.min(letters.length - 1, fitting); kept > 1 && textWidth(text, size) > room; kept--) {
    text = `${letters.slice(0, Math.ceil(kept / 2)).join("")}…${letters.slice(-Math.floor(kept / 2)).join("")}`;
  }
  return text;
}

// Each of several names, from the word in which they start to differ to that in which they stop.
function differingParts(names) {
  const nShared = (lists) => {
    const most = Math.min(...lists.map((list) => list.length)) - 1;
    let n = 0;
    while (n < most && lists.every((list) => list[n] === lists[0][n])) n++;
    return n;
  };
  const words = names.map((name) => name.match(/[\p{L}\p{M}]{1,8}|\p{N}{1,8}|[^]/gu) ?? []);
  const start = nShared(words), end = nShared(words.map((own) => own.slice(start).reverse()));
  return words.map((own) => `${start ? "…" : ""}${own.slice(start, own.length - end).join("")}${end ? "…" : ""}`);
}

// Names that would be shortened alike show where they differ, or failing that their row's number.
function shortenedApart(names, size, room) {
  const texts = names.map((name) => shortened(name, size, room));
  const alike = (text) => [...texts.keys()].filter((other) => texts[other] === text);
  for (const group of [...new Set(texts)].map(alike).filter((group) => group.length > 1)) {
    differingParts(group.map((row) => names[row])).forEach((part, i) => (texts[group[i]] = shortened(part, size, room)));
  }
  if (new Set(texts).size === texts.length) return texts;
  return texts.map((text, row) => `${row + 1} ${shortened(text, size, room - textWidth(`${row + 1} `, size))}`);
}

// Names for cells of `pitch`, and the room that they take. None, if they could not be read.
function labelsFor(names, pitch, room) {
  const size = Math.min(12, pitch * 0.85);
  if (size < SMALLEST_TEXT) return { size, texts: [], room: 0 };
  const texts = shortenedApart(names, size, room);
  return { size, texts, room: Math.max(0, ...texts.map((text) => textWidth(text, size))) + 1.5 * GUTTER };
}

// `paint(cellWidth, cellHeight)` gives the cells' shapes, and `describe(row, column)` a cell's tip.
function drawMatrix(frame, room, { rows, nColumns, columns = [], largestCell, paint, describe }) {
  const width = Math.max(room, NARROWEST_MATRIX);
  const pitchFor = (left) => Math.min(largestCell, (width - left) / nColumns);
  const roomForNames = Math.min(260, 0.42 * width);
  const cellHeight = Math.min(
    Math.max(pitchFor(labelsFor(rows, largestCell, roomForNames).room), LOWEST_NAMED_ROW),
    TALLEST_MATRIX / rows.length,
  );
  const left = labelsFor(rows, cellHeight, roomForNames), cellWidth = pitchFor(left.room);
  const top = labelsFor(columns, cellWidth, 170), isUpright = top.room - 1.5 * GUTTER < cellWidth;
  if (isUpright && top.room) top.room = top.size + GUTTER;
  const [across, down] = [nColumns * cellWidth, rows.length * cellHeight];

  const ground = svg("rect", { class: "ground", width: across, height: down });
  let rules = "";
  if (cellHeight > 5) for (let row = 1; row < rows.length; row++) rules += `M0 ${row * cellHeight}h${across}`;
  if (cellWidth > 5) for (let column = 1; column < nColumns; column++) rules += `M${column * cellWidth} 0v${down}`;
  const rowNames = left.texts.map((text, row) =>
    svg("text", { class: "y", x: -GUTTER, y: (row + 0.5) * cellHeight, "font-size": left.size }, text));
  const columnNames = top.texts.map((text, column) => {
    const transform = `translate(${(column + 0.5) * cellWidth} ${-GUTTER})${isUpright ? "" : " rotate(-90)"}`;
    return svg("text", { class: isUpright ? "x" : "turned", transform, "font-size": top.size }, text);
  });
  const viewBox = [-left.room, -top.room, left.room + across, top.room + down];
  const picture = svg("svg", { viewBox: viewBox.join(" "), width: viewBox[2] }, ground);
  picture.append(...paint(cellWidth, cellHeight), svg("path", { class: "rules", d: rules }), ...rowNames, ...columnNames);
  frame.replaceChildren(picture);

  frame.onpointermove = frame.onpointerdown = (event) => {
    const box = ground.getBoundingClientRect();
    const row = Math.floor(((event.clientY - box.y) / box.height) * rows.length);
    const column = Math.floor(((event.clientX - box.x) / box.width) * nColumns);
    showTip(row in rows && column >= 0 && column < nColumns && describe(row, column), event);
  };
  frame.onmouseleave = () => showTip();
}

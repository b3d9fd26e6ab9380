// The reader's limits on flash, RAM and cycles. Points beyond them fade, and the best other is shown.

const limits = byId("limits"), limitFields = all("input", limits);

function applyLimits() {
  const most = limitFields.map((field) => (field.value === "" ? Infinity : Math.max(field.valueAsNumber, 0)));
  const excess = FOOTPRINTS.map((costs) => Math.max(...costs.map((cost, which) => cost / most[which])));
  for (const dot of all("#front [data-point]")) dot.classList.toggle("beyond", excess[dot.dataset.point] > 1);
  for (const row of table.tBodies[0].rows) row.classList.toggle("beyond", excess[row.sectionRowIndex] > 1);
  const within = BEST_FIRST.filter((point) => excess[point] <= 1), output = limits.querySelector("output");
  if (most.every((limit) => limit === Infinity)) {
    output.textContent = "";
    select(PICKED, limits);
  } else if (within.length) {
    output.textContent = `Within these: ${whole(within.length)} of ${counted(excess.length, "point")}. The best is point ${within[0]}, now shown.`;
    select(within[0], limits);
  } else {
    const nearest = excess.indexOf(Math.min(...excess)), [flash, ram, cycles] = FOOTPRINTS[nearest].map(whole);
    output.textContent = `No point is within these. The nearest is point ${nearest}, with ${flash} bytes of flash, ${ram} of RAM and ${cycles} cycles.`;
  }
}

limits.hidden = false;
limits.addEventListener("input", applyLimits);
limits.addEventListener("keydown", (event) => event.stopPropagation()); // arrows move the caret here

const NARROW = 560;
const LETTER = 6.6;

function wrapped(text, letters) {
  const lines = [];
  for (const word of [text].flat().join(" \n ").split(" ")) {
    const last = lines.length - 1;
    if (word === "\n") lines.push("");
    else if (last < 0 || lines[last].length + word.length > letters) lines.push(`${word} `);
    else lines[last] += `${word} `;
  }
  return lines;
}

// Vega never breaks a line, so titles are broken here for the room that there is.
function wrapTitles(view, width) {
  if (view.title) {
    const title = view.title.text ? view.title : { text: view.title };
    view.title = { ...title, text: wrapped(title.text, width / LETTER / 1.25) };
    if (title.subtitle?.length) view.title.subtitle = wrapped(title.subtitle, width / LETTER);
  }
  for (const owner of [view.encoding?.x, view.encoding?.x?.axis]) {
    if (owner?.title) owner.title = wrapped(owner.title, (width - 130) / LETTER);
  }
  for (const part of [...(view.layer ?? []), ...(view.vconcat ?? [])]) wrapTitles(part, width);
}

// A single view is laid out again for the room it has. Others shrink a little, then scroll.
function fitted(spec, width) {
  const narrow = width < NARROW;
  const legend = { ...data.style.legend, ...(narrow && { columns: 2, labelFontSize: 11, labelLimit: width / 2.6 }) };
  spec.config = { ...data.style, legend };
  wrapTitles(spec, width);
  const widths = spec.usermeta?.widths;
  if (widths) return { ...spec, width: widths[narrow ? 0 : 1] };
  if (!(spec.layer || spec.mark) || spec.width?.step) return spec;
  return { ...spec, width, autosize: { type: "fit-x", contains: "padding" } };
}

// Charts are drawn one at a time from the top, so that the page answers while they come.
let queue = Promise.resolve();

for (const figure of document.querySelectorAll("figure.chart")) {
  const menu = figure.querySelector("select");
  const drawing = figure.querySelector(".drawing");
  let shown, width, choice;

  const draw = async () => {
    shown?.finalize();
    const spec = fitted(structuredClone(data.charts[figure.dataset.chart][choice]), width);
    shown = await vegaEmbed(drawing, spec, { actions: false, renderer: "svg" });
    const natural = drawing.querySelector("svg").getAttribute("width");
    drawing.style.setProperty("--least", `${natural > 1.2 * width ? Math.min(natural, NARROW) : 0}px`);
    figure.removeAttribute("aria-busy");
    await new Promise((resume) => setTimeout(resume));
  };
  const update = () => {
    const chosen = menu?.selectedIndex ?? 0;
    if (chosen === choice && Math.abs(figure.clientWidth - width) < 24) return;
    [choice, width] = [chosen, figure.clientWidth];
    figure.setAttribute("aria-busy", true);
    queue = queue.then(draw).catch(console.error);
  };
  menu?.addEventListener("change", update);
  addEventListener("resize", update);
  // After Back, a browser may restore the menu without a change event.
  addEventListener("pageshow", () => setTimeout(update));
  update();

  addButtons(figure, {
    SVG: () => queue.then(async () => {
      download(figure, "svg", new Blob([await shown.view.toSVG()], { type: "image/svg+xml" }));
    }),
    PNG: () => queue.then(async () => {
      (await shown.view.toCanvas(2)).toBlob((picture) => download(figure, "png", picture));
    }),
  });
}

(() => {
  const specs = JSON.parse(document.getElementById("specs").textContent);
  const NARROW = 560;

  // A single view is laid out again for the room it has. Others shrink a little, then scroll.
  function fitted(spec, width) {
    if (!(spec.layer || spec.mark) || spec.width?.step || spec.usermeta?.rigid) return spec;
    const labelLimit = width < NARROW ? width / 3.5 : 220;
    const small = width < NARROW ? { columns: 2, labelFontSize: 10, labelLimit: width / 3 } : {};
    const legend = { ...spec.config.legend, ...small };
    const config = { ...spec.config, legend, axisY: { labelLimit } };
    return { ...spec, config, width, autosize: { type: "fit-x", contains: "padding" } };
  }

  // Paper cannot be unfolded, so all but the longest tables are opened for it.
  addEventListener("beforeprint", () => {
    for (const fold of document.querySelectorAll("details:not(:has(.long))")) fold.open = true;
  });

  for (const figure of document.querySelectorAll("figure.chart")) {
    const menu = figure.querySelector("select");
    const drawing = figure.querySelector(".drawing");
    let width = 0;
    let shown = Promise.resolve();
    const draw = () => {
      const chosen = specs[figure.dataset.spec][menu?.selectedIndex ?? 0];
      const spec = fitted(structuredClone(chosen), width);
      shown = shown.then(async (old) => {
        old?.finalize();
        const drawn = await vegaEmbed(drawing, spec, { actions: false, renderer: "svg" });
        const natural = drawing.querySelector("svg").getAttribute("width");
        drawing.style.setProperty("--least", `${Math.min(natural, NARROW)}px`);
        return drawn;
      });
    };
    const refit = () => {
      if (Math.abs(figure.clientWidth - width) < 24) return;
      width = figure.clientWidth;
      draw();
    };
    menu?.addEventListener("change", draw);
    addEventListener("resize", refit);
    refit();
  }
})();

(() => {
  const specs = JSON.parse(document.getElementById("specs").textContent);
  const NARROW = 560;

  // A single view is laid out again for the room it has. Others shrink as pictures.
  function fitted(spec, width) {
    if (!(spec.layer || spec.mark) || spec.width?.step || spec.usermeta?.rigid) return spec;
    const labelLimit = width < NARROW ? width / 3.5 : 220;
    const legend = { ...spec.config.legend, columns: width < NARROW ? 2 : 0 };
    const config = { ...spec.config, legend, axisY: { labelLimit } };
    return { ...spec, config, width, autosize: { type: "fit-x", contains: "padding" } };
  }

  for (const figure of document.querySelectorAll("figure.chart")) {
    const menu = figure.querySelector("select");
    const drawing = figure.querySelector(".drawing");
    let width = 0;
    let shown = Promise.resolve();
    const draw = () => {
      const spec = fitted(specs[figure.dataset.spec][menu?.selectedIndex ?? 0], width);
      shown = shown.then((old) => {
        old?.finalize();
        return vegaEmbed(drawing, structuredClone(spec), { actions: false, renderer: "svg" });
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

const data = JSON.parse(document.getElementById("data").textContent);

// Buttons are made here, so that a page without JavaScript shows none.
function addButtons(figure, actions) {
  const bar = Object.assign(document.createElement("span"), { className: "tools" });
  for (const [textContent, act] of Object.entries(actions)) {
    const button = Object.assign(document.createElement("button"), { type: "button", textContent });
    button.addEventListener("click", () => act(button));
    bar.append(button);
  }
  figure.querySelector("figcaption").append(bar);
}

function download(figure, suffix, content) {
  const heading = figure.closest("details, section, article, main").querySelector("summary, h1, h2, h3");
  const name = heading.firstChild.textContent.replace(/[^\p{L}\p{N}]+/gu, "-").replace(/^-|-$/g, "");
  const href = URL.createObjectURL(content);
  Object.assign(document.createElement("a"), { href, download: `${name.slice(0, 60)}.${suffix}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Paper cannot be unfolded, so all but the longest tables are opened for it.
addEventListener("beforeprint", () => {
  for (const fold of document.querySelectorAll("details:not(:has(.long))")) fold.open = true;
});

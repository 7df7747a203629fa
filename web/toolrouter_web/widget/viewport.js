// A phone's keyboard, or a page wider than the phone, leaves only part of a fixed box in sight.

function followViewport() {
  visualViewport?.addEventListener("resize", fitViewport);
  visualViewport?.addEventListener("scroll", fitViewport);
  fitViewport();
}

function fitViewport() {
  const view = visualViewport;
  const fits = view && view.scale < 1.01; // A visitor who zooms in wants it larger.
  root.style.setProperty("--width", fits ? `${view.width}px` : "100%");
  root.style.setProperty("--height", fits ? `${view.height}px` : "100%");
  root.style.setProperty("--inset", fits ? `${view.offsetTop}px auto auto ${view.offsetLeft}px` : "0");
}

// Zoom, contrast and bands.

import { $, element, source } from "./common.js";

const frame = $("#frame");

export function setUp({ bands, shared_gain, ground }) {
  const options = [["total", "total power"]];
  if (bands > 1) {
    options.unshift(["colour", "colour"]);
    for (let band = 1; band <= bands; band++) options.push([band, band]);
  }
  $("#band").replaceChildren(...options.map(([value, text]) => element("option", { value }, text)));
  $("#band-control").hidden = bands === 1;
  $("#gain-control").hidden = !shared_gain;
  $("#gain").checked = shared_gain && ground;
}

export function show(row) {
  const image = $("#chip");
  if (image.dataset.row === String(row)) return;
  image.dataset.row = row;
  image.src = source(row);
  centreOn(0.5, 0.5);
}

function centreOn(x, y) {
  frame.scrollTo(x * frame.scrollWidth - frame.clientWidth / 2, y * frame.scrollHeight - frame.clientHeight / 2);
}

function zoom() {
  const x = (frame.scrollLeft + frame.clientWidth / 2) / frame.scrollWidth;
  const y = (frame.scrollTop + frame.clientHeight / 2) / frame.scrollHeight;
  frame.style.setProperty("--zoom", 2 ** $("#zoom").value);
  centreOn(x, y);
}

function redraw() {
  for (const image of document.querySelectorAll("img[data-row]")) {
    image.src = source(image.dataset.row, image.id !== "chip");
  }
}

function step(id, steps) {
  $(id).stepUp(steps);
  (id === "#zoom" ? zoom : redraw)();
}

function nextBand() {
  $("#band").selectedIndex = ($("#band").selectedIndex + 1) % $("#band").length;
  redraw();
}

export const keys = {
  "+": () => step("#zoom", 2),
  "=": () => step("#zoom", 2),
  "-": () => step("#zoom", -2),
  "[": () => step("#power", -1),
  "]": () => step("#power", 1),
  b: nextBand,
  g: () => $("#gain").click(),
};

$("#zoom").oninput = zoom;
$("#power").onchange = $("#band").onchange = $("#gain").onchange = redraw;
$("#chip").onpointermove = (event) => event.buttons && frame.scrollBy(-event.movementX, -event.movementY);

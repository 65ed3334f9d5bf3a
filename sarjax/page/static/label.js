// One chip at a time.

import { $, ask, element, name, percent, tile } from "./common.js";
import * as viewer from "./viewer.js";

const PAN = 60; // pixels that an arrow moves a zoomed chip

export function labelView(page) {
  let row = null; // stays while the guesses change, so that a key labels the chip that is on show
  let chip = null;

  function draw() {
    viewer.show(chip.row);
    const state = chip.junk ? "junk" : chip.label ? `labelled ${chip.label}` : chip.unknown ? "like no class yet" : "";
    $("#chip-name").textContent = chip.name;
    $("#chip-facts").textContent = [`${chip.shape[1]} × ${chip.shape[0]}`, state].filter(Boolean).join(" · ");
    $("#chip-facts").className = chip.unknown || chip.likelier ? "warning" : "quiet";
    fill("#guesses", chip.guesses.map(guess), "They begin once two classes have a label.");
    fill("#explaining", chip.explaining.map(neighbour), "None yet.");
    fill("#alike", chip.alike.map(neighbour), "None.");
  }

  function fill(selector, parts, otherwise) {
    $(selector).replaceChildren(...(parts.length ? parts : [element("p", { className: "quiet" }, otherwise)]));
  }

  function guess({ name: text, probability }, rank) {
    const key = rank || chip.unknown ? [] : [element("kbd", {}, "Enter")];
    const button = element("button", { onclick: () => page.mark({ label: text }) }, name(text), ...key, percent(probability));
    button.style.setProperty("--share", percent(probability));
    return button;
  }

  function neighbour(other) {
    return Object.assign(tile(other, other.junk ? "junk" : other.label), { onclick: () => page.open(other.row) });
  }

  const pan = (x, y) => () => $("#frame").scrollBy(PAN * x, PAN * y);
  return {
    chosen: () => (chip ? [chip] : []),
    goTo: (wanted) => (row = wanted),
    changed: () => (row = null),
    async refresh() {
      row ??= page.overview.next;
      chip = row === null ? null : await ask(`chips/${row}`);
      $("#stage").hidden = $("#evidence").hidden = !chip;
      $("#all-done").hidden = Boolean(chip);
      if (chip) draw();
    },
    keys: {
      Enter: () => chip?.unknown || $("#guesses button")?.click(),
      ArrowLeft: pan(-1, 0),
      ArrowRight: pan(1, 0),
      ArrowUp: pan(0, -1),
      ArrowDown: pan(0, 1),
    },
  };
}

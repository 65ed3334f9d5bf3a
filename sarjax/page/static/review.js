// Galleries, in which many chips are confirmed or corrected at once.

import { $, ask, counted, element, percent, tile } from "./common.js";

const ABOUT = {
  guessed: "with no label, least sure first",
  labelled: "that you labelled, least sure first",
  unknown: "unlike every class: perhaps a new class, or junk",
  doubted: "whose labels the others contradict",
  junk: "left out of the pool",
};

export function reviewView(page) {
  const grid = $("#grid");
  let gallery = { kind: "guessed", name: null };
  let galleries = [];
  let number = 0; // of the page
  let chips = [];
  let selected = new Set();
  let cursor = 0;
  let anchor = 0; // where a run of selected chips starts

  function listGalleries() {
    const { classes, unknown, doubted, junk } = page.overview;
    const groups = {
      Guessed: classes.map(({ name, guessed }) => ({ kind: "guessed", name, text: `Guessed ${name}`, count: guessed })),
      "To look at": [
        { kind: "unknown", name: "", text: "Unknown", count: unknown },
        { kind: "doubted", name: "", text: "Labels in doubt", count: doubted },
        { kind: "junk", name: "", text: "Junk", count: junk },
      ],
      Labelled: classes.map(({ name, labels }) => ({ kind: "labelled", name, text: `Labelled ${name}`, count: labels })),
    };
    const option = ({ text, count }) => element("option", {}, `${text} (${count})`);
    galleries = Object.values(groups).flat();
    gallery = galleries.find(({ kind, name }) => kind === gallery.kind && name === gallery.name) ?? galleries[0];
    $("#gallery").replaceChildren(
      ...Object.entries(groups).map(([label, members]) => element("optgroup", { label }, ...members.map(option))),
    );
    $("#gallery").selectedIndex = galleries.indexOf(gallery);
    $("#rename").hidden = !gallery.name;
  }

  function drawn(chip, index) {
    const text = chip.likelier ? `${chip.label}, or ${chip.likelier}?` : chip.name.split("/").pop();
    const made = tile(chip, text, chip.guess && !chip.label && !chip.unknown ? percent(chip.probability) : "");
    made.tabIndex = -1;
    made.onfocus = () => (cursor = index);
    made.onclick = (event) => toggle(index, event.shiftKey);
    made.ondblclick = () => page.open(chip.row);
    return made;
  }

  function toggle(index, run) {
    if (!chips[index]) return;
    if (run) chips.slice(Math.min(anchor, index), Math.max(anchor, index) + 1).forEach(({ row }) => selected.add(row));
    else if (!selected.delete(chips[index].row)) selected.add(chips[index].row);
    anchor = index;
    showSelection();
  }

  function showSelection() {
    chips.forEach(({ row }, index) => grid.children[index].setAttribute("aria-pressed", selected.has(row)));
    $("#confirm").hidden = gallery.kind !== "guessed";
    $("#confirm").disabled = !selected.size;
    $("#confirm").firstChild.textContent = selected.size ? `Confirm ${selected.size} ` : "Confirm ";
  }

  function move(by) {
    cursor = Math.max(0, Math.min(chips.length - 1, cursor + by));
    grid.children[cursor]?.focus();
  }

  function turnTo(wanted, wantedNumber) {
    page.inTurn(() => {
      [gallery, number, cursor] = [wanted, wantedNumber, 0];
      selected.clear();
      grid.scrollTo(0, 0);
      return view.refresh();
    });
  }

  const columns = () => getComputedStyle(grid).gridTemplateColumns.split(" ").length;
  const nextGallery = (by) => () => turnTo(galleries.at((galleries.indexOf(gallery) + by) % galleries.length), 0);
  $("#gallery").onchange = () => turnTo(galleries[$("#gallery").selectedIndex], 0);
  $("#previous-page").onclick = () => turnTo(gallery, number - 1);
  $("#next-page").onclick = () => turnTo(gallery, number + 1);
  $("#confirm").onclick = () => page.mark({ label: gallery.name });
  $("#select-all").onclick = () => {
    selected = new Set(selected.size < chips.length ? chips.map(({ row }) => row) : []);
    showSelection();
  };
  $("#rename").onclick = () => {
    $("#renaming b").textContent = $("#renaming input").value = gallery.name;
    $("#renaming").showModal();
    $("#renaming input").select();
  };
  $("#renaming form").onsubmit = (event) => {
    event.preventDefault();
    $("#renaming").close();
    page.inTurn(async () => {
      const [old, typed] = [gallery.name, $("#renaming input").value.trim()];
      const overview = await ask("rename", { old, new: typed });
      gallery = { kind: gallery.kind, name: typed };
      await page.follow(overview, `Renamed ${old} to ${typed}`);
    });
  };

  const view = {
    chosen: () => (selected.size ? chips.filter(({ row }) => selected.has(row)) : chips.slice(cursor, cursor + 1)),
    changed: () => selected.clear(),
    async refresh() {
      if (selected.size) return; // nothing moves under someone who is choosing
      listGalleries();
      const found = await ask(`gallery?${new URLSearchParams({ kind: gallery.kind, name: gallery.name, page: number })}`);
      if (selected.size) return;
      [chips, number] = [found.chips, found.page];
      $("#gallery-about").textContent = `${counted(found.total, "chip")} ${ABOUT[gallery.kind]}.`;
      $("#page").textContent = `${number + 1} of ${found.pages}`;
      $("#previous-page").disabled = number === 0;
      $("#next-page").disabled = number + 1 === found.pages;
      const typing = document.activeElement.matches("input");
      grid.replaceChildren(...chips.map(drawn));
      showSelection();
      if (!typing) move(0);
    },
    keys: {
      ArrowLeft: () => move(-1),
      ArrowRight: () => move(1),
      ArrowUp: () => move(-columns()),
      ArrowDown: () => move(columns()),
      " ": (event) => toggle(cursor, event.shiftKey),
      Escape: () => turnTo(gallery, number),
      o: () => chips[cursor] && page.open(chips[cursor].row),
      ",": nextGallery(-1),
      ".": nextGallery(1),
    },
  };
  return view;
}

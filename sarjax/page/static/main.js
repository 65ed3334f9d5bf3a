// The frame of the page: the figures, the classes, the keys, and which view is on show.

import { $, ask, counted, element, name, percent, showProgress, thumbnail } from "./common.js";
import { finishView } from "./finish.js";
import { labelView } from "./label.js";
import { reviewView } from "./review.js";
import * as viewer from "./viewer.js";

const CLASS_KEYS = "1234567890";
const BUSY_POLL = 400; // milliseconds between looks at the server while it is working,
const IDLE_POLL = 1500; // and while it is not

let queue = Promise.resolve();
let waiting = 0;
let view;
let error = "";

const page = {
  overview: null,

  /** Requests go one at a time, and each sees what the last one left. */
  inTurn(work) {
    error = "";
    document.body.ariaBusy = ++waiting > 0;
    queue = queue.then(work).catch(fail).finally(() => (document.body.ariaBusy = --waiting > 0));
    return queue;
  },

  async follow(overview, done) {
    page.overview = overview;
    if (done) $("#done").textContent = $("#done").title = done;
    drawFrame();
    await view.refresh();
  },

  /** A key that comes before the next chip is on show must not label it unseen. */
  act(work) {
    const chips = view.chosen();
    if (!waiting && chips.length) page.inTurn(() => work(chips));
  },

  mark({ label = "", junk = false }) {
    page.act(async (chips) => {
      const overview = await ask("mark", { chips: chips.map(({ row, label }) => ({ row, label })), label, junk });
      const what = chips.length > 1 ? counted(chips.length, "chip") : chips[0].name;
      view.changed();
      await page.follow(overview, `Saved ${junk ? "junk" : label || "no label"} for ${what}`);
    });
  },

  open(row) {
    views.label.goTo(row);
    show("label");
  },
};
const views = { label: labelView(page), review: reviewView(page), finish: finishView(page) };

function fail(problem) {
  error = problem.message;
  showNotice();
}

function showNotice() {
  $("#notice").textContent = error || page.overview?.notice || "";
  $("#notice").hidden = !$("#notice").textContent;
}

function show(wanted) {
  page.inTurn(() => {
    view = views[wanted];
    history.replaceState(null, "", `#${wanted}`);
    for (const button of document.querySelectorAll("[data-view]")) {
      button.ariaCurrent = button.dataset.view === wanted;
      $(`#${button.dataset.view}`).hidden = button.dataset.view !== wanted;
    }
    return page.follow(page.overview);
  });
}

function drawFrame() {
  const { classes, chips, reached, estimate, fresh, can_undo } = page.overview;
  const labelled = classes.reduce((total, each) => total + each.labels, 0);
  $("#labelled").textContent = `${labelled.toLocaleString("en")} of ${chips.toLocaleString("en")}`;
  $("#reached").textContent = percent(reached);
  $("#estimate").textContent = estimate
    ? `${percent(estimate.accuracy)} (${percent(estimate.low)} to ${percent(estimate.high)})`
    : "too few labels to tell";
  document.body.classList.toggle("stale", !fresh);
  $("#classes").replaceChildren(...classes.map(drawnClass));
  $("#class-names").replaceChildren(...classes.map(({ name }) => element("option", { value: name })));
  $("#undo").disabled = !can_undo;
  $("#skip").disabled = view !== views.label;
  $("#junk").disabled = $("#clear").disabled = $("#new-class input").disabled = view === views.finish;
  showNotice();
}

function drawnClass({ name: text, labels, guessed, examples }, index) {
  const counts = element("small", { className: "name" }, `${counted(labels, "label")} · ${guessed} guessed`);
  const button = element(
    "button",
    { onclick: () => page.mark({ label: text }) },
    element("kbd", {}, CLASS_KEYS[index] ?? "N"),
    element("span", { className: "text" }, name(text), counts),
    element("span", { className: "examples" }, ...examples.map((row) => thumbnail(row, ""))),
  );
  if (CLASS_KEYS[index]) button.dataset.key = CLASS_KEYS[index];
  return element("li", {}, button);
}

for (const button of document.querySelectorAll("[data-view]")) button.onclick = () => view && show(button.dataset.view);
$("#junk").onclick = () => page.mark({ junk: true });
$("#clear").onclick = () => page.mark({});
$("#skip").onclick = () =>
  page.act(async ([chip]) => {
    const overview = await ask("skip", { row: chip.row });
    view.changed();
    await page.follow(overview, `Skipped ${chip.name}`);
  });
$("#undo").onclick = () =>
  page.inTurn(async () => {
    const overview = await ask("undo", {});
    if (overview.undone.length === 1) views.label.goTo(overview.undone[0]);
    await page.follow(overview, `Undid the change to ${counted(overview.undone.length, "chip")}`);
  });
$("#new-class").onsubmit = (event) => {
  event.preventDefault();
  const input = $("#new-class input");
  if (waiting || !input.value.trim()) return;
  page.mark({ label: input.value.trim() });
  input.value = "";
  input.blur();
};

// A control that was clicked gives the keys back.
document.addEventListener("click", (event) => event.detail && event.target.closest("button:not(.tile)")?.blur());
document.addEventListener("keydown", (event) => {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const inControl = event.target.matches("select, [type=range], [type=checkbox]") && /^(Arrow| )/.test(key);
  const onButton = event.target.matches("button:not(#grid *)") && (key === "Enter" || key === " ");
  if (event.target.matches("input:not([type])") && key === "Escape") event.target.blur();
  if (!view || event.target.matches("input:not([type]), dialog *") || inControl || onButton) return;
  if (event.ctrlKey || event.metaKey || event.altKey) {
    if (key === "z") $("#undo").click();
    return;
  }
  const button = [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key && each.offsetParent);
  const action = { n: () => $("#new-class input").focus(), ...viewer.keys, ...view.keys }[key];
  if (!action && !button) return;
  event.preventDefault();
  if (event.repeat && !key.startsWith("Arrow")) return; // a key that is held down must not label a run of chips
  if (action) action(event);
  else button.click();
});

/** Follow the server: its progress, its later guesses, another tab, and edits to the table. */
async function poll() {
  const before = page.overview;
  try {
    const overview = await ask("overview");
    const telling = ({ version, fresh, notice, finishing }) => JSON.stringify([version, fresh, notice, finishing]);
    if (overview.preparing) showProgress($("#preparing"), overview.preparing);
    else if (!before) start(overview);
    else if (!waiting && before === page.overview && telling(overview) !== telling(before)) {
      queue = queue.then(() => page.follow(overview)).catch(fail);
    }
  } catch (problem) {
    fail(problem);
  }
  setTimeout(poll, page.overview?.fresh && !page.overview.finishing.doing ? IDLE_POLL : BUSY_POLL);
}

function start(overview) {
  page.overview = overview;
  viewer.setUp(overview.display);
  $("#preparing").hidden = true;
  $("main").hidden = false;
  const wanted = location.hash.slice(1);
  show(Object.hasOwn(views, wanted) ? wanted : "label");
}

poll();

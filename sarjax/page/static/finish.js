// Fitting and saving the model.

import { $, ask, element, showProgress } from "./common.js";

export function finishView(page) {
  $("#fit").onclick = () => page.inTurn(async () => page.follow(await ask("finish", {})));
  return {
    chosen: () => [],
    changed() {},
    refresh() {
      const { table, outputs, finishing, classes } = page.overview;
      const files = { Labels: table, Model: outputs[0], Predictions: outputs[1] };
      const entry = ([role, file]) => element("div", {}, element("dt", {}, role), element("dd", {}, file));
      const lines = classes.length < 2 ? ["Label chips of at least two classes first."] : finishing.lines;
      $("#files").replaceChildren(...Object.entries(files).map(entry));
      $("#fit").disabled = Boolean(finishing.doing) || classes.length < 2;
      $("#fitting").hidden = !finishing.doing;
      showProgress($("#fitting"), finishing);
      $("#outcome").className = finishing.failed ? "warning" : "";
      $("#outcome").replaceChildren(...lines.map((line) => element("p", {}, line)));
    },
    keys: { Enter: () => $("#fit").click() },
  };
}

// What the views share. Names reach the page only as text, never as HTML.

export const $ = (selector) => document.querySelector(selector);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const name = (text) => element("span", { className: "name", title: text }, text);

/** GET, or POST if there is a body. */
export async function ask(address, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const gone = "sarjax label has stopped. Your labels are saved; start it again, and open its new address.";
  const response = await fetch(address, options).catch(() => Promise.reject(new Error(gone)));
  if (response.ok) return response.json();
  if (response.status === 409) throw new Error((await response.json()).error);
  throw new Error(response.status === 403 ? gone : `sarjax could not do that (${response.status}); its terminal says why.`);
}

/** A chip's address, as the display controls now stand. */
export function source(row, small) {
  const query = new URLSearchParams({ power: $("#power").value, band: $("#band").value });
  if ($("#gain").checked) query.set("pool", "");
  if (small) query.set("small", "");
  return `chips/${row}.png?${query}`;
}

export function thumbnail(row, alt) {
  const image = element("img", { src: source(row, true), alt, loading: "lazy", draggable: false });
  image.dataset.row = row;
  return image;
}

export function tile(chip, text, figure = "") {
  const caption = element("span", { className: "caption" }, name(text), element("span", { className: "figure" }, figure));
  return element("button", { className: "tile", title: chip.name }, thumbnail(chip.row, chip.name), caption);
}

export function showProgress(parent, { doing, share }) {
  const bar = parent.querySelector("progress");
  if (share === null) bar.removeAttribute("value");
  else bar.value = share;
  parent.querySelector("[role=status]").textContent = doing;
}

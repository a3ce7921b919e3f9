// Images with things drawn on them. Boxes and points are in pixels of the original, and are placed in percent.

import { pictureUrl, thumbnailUrl } from "../lib/api.js";
import { h } from "../lib/dom.js";

const percent = (part, whole) => `${(100 * part) / whole}%`;

export const pointStyle = ({ x, y }, { width, height }) => ({ left: percent(x, width), top: percent(y, height) });

export function boxStyle([x, y, width, height], size) {
  return { ...pointStyle({ x, y }, size), width: percent(width, size.width), height: percent(height, size.height) };
}

/** As large as fits into its `.frame`, in the image's proportions. */
export const fit = ({ width, height }, ...children) => h("span.fit", { style: { "--ratio": width / height } }, children);

export function outline(hit) {
  return hit.box && h("span.outline", { class: hit.verified ? "verified" : null, style: boxStyle(hit.box, hit) });
}

function lazyImage(src, style) {
  const onerror = (event) => event.target.closest(".frame").classList.add("missing");
  return h("img", { loading: "lazy", decoding: "async", draggable: "false", alt: "", src, style, onerror });
}

/** Of a hit or a file, with its box. */
export const thumbnail = (hit, address = thumbnailUrl(hit.frame)) => h("span.frame", {}, fit(hit, lazyImage(address), outline(hit)));

/** The marked part of an example. */
export function cutout({ image, width, height, box, mask }) {
  const [x, y, across, down] = box ?? [0, 0, width, height];
  const part = { width: across, height: down };
  const size = Math.min(1600, 320 * Math.ceil(Math.max(width, height) / Math.max(across, down, 1)));
  const masking = mask && { mask: `url("${pictureUrl(mask, size)}") 0 0 / 100% 100% luminance` };
  return h("span.frame", {}, fit(part, lazyImage(pictureUrl(image, size), { ...boxStyle([-x, -y, width, height], part), ...masking })));
}

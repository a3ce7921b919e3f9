import { svg } from "./dom.js";

const PATHS = {
  search: "M4 11a7 7 0 1 0 14 0a7 7 0 1 0-14 0M16 16l4.5 4.5",
  check: "M5 12.5l4.5 4.5L19 7.5",
  cross: "M6.5 6.5l11 11M17.5 6.5l-11 11",
  plus: "M12 5v14M5 12h14",
  target: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5M12 9v6M9 12h6",
  box: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  pointer: "M6 4l13 8-6 1.5-3 6z",
  bookmark: "M7 4h10v16l-5-4-5 4z",
  upload: "M12 16V4M7 9l5-5 5 5M4 16v4h16v-4",
  download: "M12 4v12M7 11l5 5 5-5M4 16v4h16v-4",
  grid: "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z",
  image: "M3 5h18v14H3zM3 16l5-5 5 5 3-3 5 5M16 9h.01",
  play: "M8 5l11 7-11 7z",
  pause: "M8.5 5v14M15.5 5v14",
  silent: "M4 9h4l5-4v14l-5-4H4zM17 9.5l4 5M21 9.5l-4 5",
  undo: "M9 5l-5 5 5 5M4 10h11a4.5 4.5 0 0 1 0 9h-4",
  refine: "M4 6h16M7 12h10M10 18h4",
  left: "M14.5 6l-6 6 6 6",
  right: "M9.5 6l6 6-6 6",
  pencil: "M4 20l1-4L16 5l3 3L8 19zM14 7l3 3",
  bin: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  alert: "M12 4l9 16H3zM12 10v4.5M12 17.5h.01",
  keys: "M3 6h18v12H3zM7 10h.01M12 10h.01M17 10h.01M8 14.5h8",
  shield: "M12 3l8 3v6c0 4.5-3.5 7.5-8 9-4.5-1.5-8-4.5-8-9V6zM8.5 12l2.5 2.5 4.5-5",
  link: "M10 14a4 4 0 0 0 5.7 0l3.5-3.5a4 4 0 0 0-5.7-5.7l-1 1M14 10a4 4 0 0 0-5.7 0l-3.5 3.5a4 4 0 0 0 5.7 5.7l1-1",
  bell: "M6 17V11a6 6 0 0 1 12 0v6l1.5 1.5h-15zM10 21.5h4",
  film: "M3 5h18v14H3zM7 5v14M17 5v14M3 12h4M17 12h4",
  people: "M6 8a3 3 0 1 0 6 0a3 3 0 1 0-6 0M3 20c0-8 12-8 12 0M16 5.5a3 3 0 0 1 0 5M18 14.5c2 1 3 3 3 5.5",
};

export const icon = (name) => svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": true }, svg("path", { d: PATHS[name] }));

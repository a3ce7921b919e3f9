// A search as the address holds it, so that Back, reload and a copied link all give the same hits.

const DEFAULTS = {
  examples: [], // {image, width, height, box, mask, clicks}; a topic's own are used instead
  text: "", // words to search by; likewise
  topic: "",
  mode: "hybrid",
  versus: "", // a second mode, shown beside the first
  top: 100, // hits that are loaded at a time
  min_confidence: 0,
  verified: false,
  source: "",
  kind: "",
  path_prefix: "",
  since: "",
  until: "",
  added_since: "",
  added_until: "",
  where: {}, // on own metadata
  feedback: "auto",
  relevant: [], // the frames by which the hits were last refined
  not_relevant: [],
  notebook: "", // names the judgements outside a topic
};
export const FILTERS = ["source", "kind", "path_prefix", "since", "until", "added_since", "added_until"];
export const MODES = {
  hybrid: ["Hybrid", "Keypoints and network together. The most accurate."],
  bow: ["Keypoints", "Rigid things with detail: logos, facades, print."],
  cnn: ["Network", "Overall appearance, also of soft or plain things."],
  ebow: ["Extended bag of words", "TNO’s method, as published."],
  sift: ["Exhaustive SIFT", "Every stored descriptor. Slow."],
};

export function searchAddress(query) {
  const own = Object.keys(DEFAULTS).filter((key) => key in query && JSON.stringify(query[key]) !== JSON.stringify(DEFAULTS[key]));
  const pairs = own.map((key) => [key, typeof query[key] === "string" ? query[key] : JSON.stringify(query[key])]);
  return own.length ? `#/search?${new URLSearchParams(pairs)}` : "#/search";
}

export function parseQuery(parameters) {
  const read = ([key, usual]) => {
    if (!parameters.has(key) || typeof usual === "string") return [key, parameters.get(key) ?? usual];
    const value = JSON.parse(parameters.get(key));
    if (Object.getPrototypeOf(value) !== Object.getPrototypeOf(usual)) throw new TypeError(key);
    return [key, value];
  };
  try {
    return Object.fromEntries(Object.entries(DEFAULTS).map(read));
  } catch {
    throw new Error("This address does not hold a whole search. Perhaps the link was cut short.");
  }
}

/** As the API takes them. */
export const exampleBody = ({ image, box, mask }) => ({ image, box, mask });
export const markedBody = (example) => ({ ...exampleBody(example), clicks: example.clicks });

export function hitBody({ frame, box, score, verified, confidence, start, end, source, path }) {
  return { frame, box, score, verified, confidence, start, end, source, path };
}

function filterBody(query) {
  const given = [...FILTERS.filter((key) => query[key]), ...(Object.keys(query.where).length ? ["where"] : [])];
  return Object.fromEntries(given.map((key) => [key, query[key]]));
}

/** For finding every appearance. All judgements count there, whether or not the hits were refined by them. */
export function findBody({ query, topic, usableExamples, text, judgedFrames }) {
  const options = { name: topic?.name, filter: filterBody(query), min_confidence: query.min_confidence || undefined };
  return { examples: usableExamples.map(exampleBody), text, ...judgedFrames, ...options };
}

export function searchBody({ query, usableExamples, text }, mode) {
  const { top, verified, feedback, relevant, not_relevant } = query;
  const body = { mode, top, verified, filter: filterBody(query), feedback, relevant, not_relevant };
  if (usableExamples.length) body.examples = usableExamples.map(exampleBody);
  if (text && (mode === DEFAULTS.mode || !body.examples)) body.text = text; // no other mode takes words, as the server then says
  if (query.min_confidence && mode === DEFAULTS.mode) body.min_confidence = query.min_confidence; // the others give none
  return body;
}

// The HTTP API. Every failure becomes an Error whose message can be shown as it is.

import { session } from "./session.js";

const BUSY_TRIES = 5;
const JOB_POLL = 500; // milliseconds
export const MAX_UPLOAD = 99 << 20; // the server would cut a larger request off before it could say why

export function pause(milliseconds, signal) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds)).then(() => signal?.throwIfAborted());
}

/** `body` is FormData, or else sent as JSON. Gives the Response. */
export async function request(method, path, body, { signal, headers, keepalive } = {}) {
  if (body !== undefined && !(body instanceof FormData)) {
    [body, headers] = [JSON.stringify(body), { "Content-Type": "application/json", ...headers }];
  }
  if (session.invitation) headers = { "X-Invitation": session.invitation, ...headers };
  for (let tries = 1; ; tries++) {
    const response = await fetch(`/api${path}`, { method, body, headers, signal, keepalive }).catch((error) => {
      throw error.name === "AbortError" ? error : new Error("The server cannot be reached. Is Resight still running?");
    });
    if (response.ok) return response;
    if (response.status === 401) dispatchEvent(new Event("signedout"));
    if (response.status !== 429 || tries === BUSY_TRIES) throw await explained(response);
    await pause(1000, signal);
  }
}

async function explained(response) {
  const { error = `the server answered ${response.status}` } = await response.json().catch(() => ({}));
  return Object.assign(new Error(error), { status: response.status });
}

const json = async (...parts) => (await request(...parts)).json();
export const get = (path, options) => json("GET", path, undefined, options);
export const post = (path, body, options) => json("POST", path, body, options);
export const put = (path, body) => json("PUT", path, body);
export const patch = (path, body) => json("PATCH", path, body);
export const remove = (path, options) => request("DELETE", path, undefined, options);

/** Empty values are left out. */
export function withQuery(path, values) {
  return `${path}?${new URLSearchParams(Object.entries(values).filter(([, value]) => value))}`;
}

/** From [name, value] pairs, whose values may be files. */
export function formOf(pairs) {
  const form = new FormData();
  for (const [name, value] of pairs) form.append(name, value);
  if (pairs.reduce((bytes, [, value]) => bytes + (value.size ?? 0), 0) > MAX_UPLOAD) {
    throw new Error(`That is past the limit of ${MAX_UPLOAD >> 20} MB for one upload.`);
  }
  return form;
}

/** Gives the job when it is done. */
export async function follow(job, { signal, onProgress } = {}) {
  while (job.state !== "done") {
    if (job.state === "failed") throw new Error(job.error);
    onProgress?.(job);
    await pause(JOB_POLL, signal);
    job = await get(`/jobs/${job.id}`, { signal });
  }
  return job;
}

/** For a route that answers with a job instead when the work is long. */
export async function postAndWait(path, body, options) {
  const answer = await post(path, body, options);
  return answer.job ? (await follow(answer.job, options)).result : answer;
}

/** Runs `step` now and then every so often until `signal` aborts, and only while the tab is seen unless `always`. */
export async function every(milliseconds, signal, step, { always = false } = {}) {
  while (!signal.aborted) {
    if (always || !document.hidden) await step();
    await pause(milliseconds);
  }
}

/** Gives {image, width, height, name}. */
export async function uploadImage(file) {
  try {
    const { id, width, height } = await post("/images", formOf([["image", file]]));
    return { image: id, width, height, name: file.name };
  } catch (error) {
    throw file.name ? new Error(`${file.name}: ${error.message}`) : error;
  }
}

/** Why the server does not give a picture or video that failed to load; empty if it does, and the browser is at fault. */
export async function whyRefused(address) {
  const asking = request("GET", address.replace(/^\/api/, ""), undefined, { headers: { Range: "bytes=0-0" } });
  return asking.then(() => "", (error) => error.message);
}

/** Of an upload or a frame. */
export const pictureUrl = (id, size = 1600) => withQuery(`/api/images/${encodeURIComponent(id)}`, { size, invitation: session.invitation });
export const thumbnailUrl = (frame) => `/api/frames/${encodeURIComponent(frame)}/thumbnail`;
export const videoUrl = (frame) => `/api/frames/${encodeURIComponent(frame)}/video`;
export const contentOf = (frame) => frame.split("-")[0];
export const timeOf = (frame) => Number(frame.split("-")[1]) / 1000;
export const frameAt = (frame, seconds) => `${contentOf(frame)}-${Math.round(1000 * seconds)}`;

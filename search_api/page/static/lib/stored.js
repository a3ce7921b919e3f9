// What this browser remembers between visits, as JSON under names that start with `resight-`.

/** A family of values, of which the `most` that were written last are kept. */
export class Shelf {
  constructor(family, most) {
    Object.assign(this, { prefix: `resight-${family}:`, most });
  }

  get(name) {
    return JSON.parse(localStorage.getItem(this.prefix + name))?.value;
  }

  set(name, value) {
    localStorage.setItem(this.prefix + name, JSON.stringify({ written: Date.now(), value }));
    for (const old of this.names().slice(this.most)) this.delete(old);
  }

  delete(name) {
    localStorage.removeItem(this.prefix + name);
  }

  /** The latest first. */
  names() {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(this.prefix));
    const written = new Map(keys.map((key) => [key, JSON.parse(localStorage.getItem(key)).written]));
    return keys.sort((a, b) => written.get(b) - written.get(a)).map((key) => key.slice(this.prefix.length));
  }
}

/** In hex. `crypto.randomUUID` is missing from pages that are served without TLS. */
export function randomId(bytes) {
  return [...crypto.getRandomValues(new Uint8Array(bytes))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

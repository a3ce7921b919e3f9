export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const fileName = (path) => path.split("/").at(-1);
export const day = (date) => date.slice(0, 10);
export const percent = (share) => `${Math.floor(100 * share + 1e-9)} %`;
export const joined = (...parts) => parts.filter(Boolean).join(" · ");

/** 1:02:03, or 2:03.4 with one digit. */
export function clock(seconds, digits = 0) {
  const rounded = Number(seconds.toFixed(digits));
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const rest = (rounded % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

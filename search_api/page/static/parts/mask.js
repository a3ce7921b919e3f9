// Masks, which come as COCO run lengths, on a canvas.

const SIDE = 1600; // pixels of the canvas at most
const COLOUR = [38, 198, 255, 255];

/** The reverse of `rle_text` in search_api/regions.py, which describes the form. */
export function runLengths(text) {
  const runs = [];
  let [value, weight] = [0, 1];
  for (const letter of text) {
    const group = letter.charCodeAt(0) - 48;
    value += (group & 31) * weight;
    weight *= 32;
    if (group & 32) continue;
    runs.push(value - (group & 16 ? weight : 0) + (runs.length > 2 ? runs.at(-2) : 0));
    [value, weight] = [0, 1];
  }
  return runs;
}

export function drawMask(canvas, { size: [height, width], counts }) {
  const step = Math.ceil(Math.max(width, height) / SIDE);
  const image = new ImageData(Math.ceil(width / step), Math.ceil(height / step));
  const pixels = new Uint32Array(image.data.buffer);
  const [colour] = new Uint32Array(Uint8Array.from(COLOUR).buffer);
  const runs = runLengths(counts);
  let [run, end] = [0, runs[0]];
  for (let x = 0; x < image.width; x++) {
    for (let y = 0; y < image.height; y++) {
      while (step * (x * height + y) >= end) end += runs[++run];
      if (run % 2) pixels[y * image.width + x] = colour;
    }
  }
  [canvas.width, canvas.height] = [image.width, image.height];
  canvas.getContext("2d").putImageData(image, 0, 0);
}

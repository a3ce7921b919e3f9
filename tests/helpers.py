"""Pictures and films for tests, made from the photographs that scikit-image ships."""

import io
import time
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import numpy as np
import skimage.data
from PIL import Image

from search_api.values.regions import Box

SAMPLES = Path(skimage.data.__file__).parent
NAMES = {path.stem: path for path in SAMPLES.iterdir() if path.suffix in (".png", ".jpg")}


@cache
def photo(name, size=None):
    image = Image.open(NAMES[name]).convert("RGB")
    if size:
        return np.asarray(image.resize(size, Image.Resampling.LANCZOS))
    image.thumbnail((400, 400))
    return np.asarray(image)


def encoded(pixels, format="PNG", **options):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, format, **options)
    return buffer.getvalue()


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def film(path, frames, rate=10, codec="libx264", times=None, prepare=None, format=None):
    """`times`, in milliseconds, makes the frame rate uneven. `prepare` may change the stream before it is written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", format=format) as container:
        stream = container.add_stream(codec, rate, options={"crf": "16"} if codec == "libx264" else {"b": "2M"})
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = "yuv420p"
        if times:
            stream.codec_context.time_base = Fraction(1, 1000)
        if prepare:
            prepare(stream)
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            if times:
                frame.pts, frame.time_base = times[number], Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def pan(name, count):
    """320×240 frames that drift across a photograph."""
    wide = photo(name, (320 + 2 * count, 240))
    return [wide[:, 2 * step : 2 * step + 320] for step in range(count)]


def pasted(scene, thing, x, y):
    scene = scene.copy()
    scene[y : y + thing.shape[0], x : x + thing.shape[1]] = thing
    return scene


def turned_crop(pixels, box):
    """The box, halved in size and turned by 90°."""
    x, y, width, height = box
    return np.rot90(np.asarray(Image.fromarray(pixels[y : y + height, x : x + width]).reduce(2)))


def overlap(first, second):
    return Box(*first).overlap(Box(*second))


def difference(first, second):
    return np.abs(first.astype(float) - second).mean()


def finished(client, response):
    """The job that a 202 names, once it has succeeded."""
    assert response.status_code == 202, response.json
    while (job := client.get(response.headers["Location"]).json)["state"] in ("queued", "running"):
        time.sleep(0.02)
    assert job["state"] == "done", job["error"]
    return job

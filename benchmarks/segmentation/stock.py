"""The yardstick: SAM as transformers runs it, with the image's embedding cached and the last mask fed back."""

from functools import cache
from typing import Any

import numpy as np
import torch

from indexer.candidates import sam, sam_stock
from indexer.features.networks.stock import Normalise
from indexer.media.picture import resized
from indexer.parallel import cores
from search_api.segmentation.prompts import Click


@cache
def model() -> Any:
    """In torch and in float32."""
    torch.set_num_threads(cores())
    return sam_stock.whole_model(sam.SAM.folder())


class Stock:
    """One image's session of clicks, whose coordinates refer to `width` and `height`."""

    def __init__(self, pixels: np.ndarray, width: int, height: int) -> None:
        square = Normalise()(torch.tensor(resized(pixels, (sam.INPUT, sam.INPUT))))
        self.features = [maps.contiguous() for maps in model().get_image_embeddings(square)]
        self.width, self.height = width, height
        self.last: torch.Tensor | None = None

    @torch.inference_mode()
    def __call__(self, clicks: list[Click]) -> np.ndarray:
        """Call it once for each new click. The first gives three masks, of which SAM's favourite is taken."""
        points = [[click.x * sam.INPUT / self.width, click.y * sam.INPUT / self.height] for click in clicks]
        output = model()(
            image_embeddings=self.features,
            input_points=torch.tensor([[points]]),
            input_labels=torch.tensor([[[int(click.foreground) for click in clicks]]]),
            input_masks=self.last if len(clicks) > 1 else None,
            multimask_output=len(clicks) == 1,
        )
        self.last = output.pred_masks[:, :, int(output.iou_scores.argmax())]
        return torch.nn.functional.interpolate(self.last, (self.height, self.width), mode="bilinear")[0, 0].numpy() > 0

"""The yardstick: SAM as transformers runs it, with the image's embedding cached and the last mask fed back."""

import numpy as np
import torch

from indexer.candidates import sam
from indexer.parallel import cores
from search_api.segmentation.prompts import Click


class Stock:
    def __init__(self, features: list[torch.Tensor], width: int, height: int) -> None:
        self.features, self.width, self.height = [feature.contiguous() for feature in features], width, height
        self.last: torch.Tensor | None = None

    @torch.inference_mode()
    def __call__(self, clicks: list[Click]) -> np.ndarray:
        """Call it once for each new click. The first gives three masks, of which SAM's favourite is taken."""
        torch.set_num_threads(cores())
        points = [[click.x * sam.INPUT / self.width, click.y * sam.INPUT / self.height] for click in clicks]
        output = sam.network()[0](
            image_embeddings=self.features,
            input_points=torch.tensor([[points]]),
            input_labels=torch.tensor([[[int(click.foreground) for click in clicks]]]),
            input_masks=self.last if len(clicks) > 1 else None,
            multimask_output=len(clicks) == 1,
        )
        self.last = output.pred_masks[:, :, int(output.iou_scores.argmax())]
        return torch.nn.functional.interpolate(self.last, (self.height, self.width), mode="bilinear")[0, 0].numpy() > 0

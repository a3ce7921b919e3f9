"""HDR video to ordinary sRGB. Left alone it looks grey and matches nothing; FFmpeg's mapper takes 3 s to start."""

from functools import cache

import numpy as np

PQ, HLG = 16, 18  # transfer functions, in the numbering of ITU-T H.273
WHITE, PEAK = 203.0, 1000.0  # cd/m²: paper white (ITU-R BT.2408), and the light that becomes full white
BT2020_TO_709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], "f4")


@cache
def _light(transfer: int) -> np.ndarray:
    """Displayed light, in paper whites, for each 16-bit signal (ITU-R BT.2100)."""
    signal = np.linspace(0, 1, 1 << 16)
    if transfer == PQ:
        root = signal ** (1 / 78.84375)
        light = 10_000 * ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
    else:
        scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        light = PEAK * scene**1.2
    return (light / WHITE).astype(np.float32)


def tone_map(signal: np.ndarray, transfer: int) -> np.ndarray:
    """(rows, columns, 3) uint16 BT.2020 → uint8 sRGB, with highlights compressed by Reinhard's curve."""
    light = (_light(transfer)[signal] @ BT2020_TO_709.T).clip(0)
    shown = light * (1 + light * (WHITE / PEAK) ** 2) / (1 + light)
    return (255 * shown.clip(0, 1) ** (1 / 2.2) + 0.5).astype(np.uint8)

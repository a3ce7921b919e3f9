"""The index of TNO's extended bag of words. It is built from the stored keypoints."""

import numpy as np

from indexer.encoding import ebow
from indexer.encoding.fields import Fields
from indexer.parallel import each
from indexer.pipeline.publish import SAMPLE
from indexer.pipeline.side_indexes.base import SideIndex
from indexer.progress import Progress
from indexer.store.files import read_arrays, write_arrays
from indexer.store.frames import load_keypoints

FREQUENCIES = "ebow.npz"


class EbowIndex(SideIndex):
    """Each keypoint as its three nearest prototypes, with a count of how common each such word is."""

    tag = "ebow"
    schema = ebow.SCHEMA

    def frequencies(self) -> ebow.Frequencies:
        """The counts from which a query takes its idf."""
        return self.edition.kept(FREQUENCIES, lambda: ebow.Frequencies(read_arrays(self.edition.folder / FREQUENCIES)))

    def prepare(self, progress: Progress) -> None:
        """Count the words in a sample of frames, once for each generation."""
        if not (path := self.edition.folder / FREQUENCIES).exists():
            progress.stage("Counting words", 0)
            sample = each(self._words, self.edition.table.sample_frames(SAMPLE))
            write_arrays(path, ebow.Frequencies.count(sample).arrays)

    def fields(self, frame: str) -> Fields:
        """The paper's four fields of tokens, and the words as their payload."""
        return ebow.fields(self.edition.generation.lexicon.vocabulary, load_keypoints(self.edition.collection, frame))

    def _words(self, frame: str) -> np.ndarray:
        return ebow.words(self.edition.generation.lexicon.vocabulary, load_keypoints(self.edition.collection, frame))

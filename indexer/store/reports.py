"""The pictures inside stored comparison reports, which must go when the files that they show are removed."""

import re
from collections.abc import Callable
from pathlib import Path

from indexer.ids import FRAME_ID
from indexer.store.collection import Collection
from indexer.store.files import read_json, write_atomic, write_json

PAGE = "report.html"
EXAMPLES = ".examples.json"
# A page holds each picture once, as a CSS rule: `.fFRAME` for a hit, and `.eTOPIC-NUMBER` for an example.
HIT_RULE = re.compile(rb"^\.f([0-9a-f]{24})-\d+ *\{[^}]*\}", re.M)
EXAMPLE_RULE = re.compile(rb"^\.(e\d+-\d+) *\{[^}]*\}", re.M)


def note_examples(folder: Path, topics: list[list[str]]) -> None:
    """Keep beside a report the ids of the frames or uploads that each topic's examples were cut from."""
    ids = {f"e{topic}-{number}": id for topic, own in enumerate(topics) for number, id in enumerate(own)}
    write_json(folder / EXAMPLES, ids)


def page_without(folder: Path, is_gone: Callable[[str], bool]) -> bytes:
    """A report's page, less the pictures of the contents for whose ids `is_gone` holds."""
    whole = (folder / PAGE).read_bytes()
    page = HIT_RULE.sub(lambda rule: b"" if is_gone(rule[1].decode()) else rule[0], whole)
    if not (folder / EXAMPLES).exists():  # then any example may be cut from what is gone
        return page if page == whole else EXAMPLE_RULE.sub(b"", page)
    frames = {name: FRAME_ID.fullmatch(id) for name, id in read_json(folder / EXAMPLES).items()}
    gone = {name.encode() for name, frame in frames.items() if frame and is_gone(frame[1])}
    return EXAMPLE_RULE.sub(lambda rule: b"" if rule[1] in gone else rule[0], page)


def erase_pictures(collection: Collection, contents: set[str]) -> None:
    """Take the pictures of these contents out of every stored report. Its runs and figures stay."""
    for path in collection.comparisons.glob(f"*/{PAGE}"):
        page = page_without(path.parent, contents.__contains__)
        if len(page) != path.stat().st_size:
            write_atomic(path, page)

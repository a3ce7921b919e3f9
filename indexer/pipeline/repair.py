"""`resight verify`, `rebuild` and `repoint`: keeping a collection sound."""

from dataclasses import dataclass, field
from pathlib import Path

from indexer.encoding.generation import FILE
from indexer.engines import check_engine, open_engine
from indexer.errors import BadInput, NotFound, ResightError
from indexer.media.photos import read_photo
from indexer.parallel import each, slices
from indexer.pipeline.extract import Extraction, PendingFile
from indexer.pipeline.families import complete_parts
from indexer.pipeline.publish import publish
from indexer.pipeline.removal import prune
from indexer.pipeline.update import DEFAULT_FPS
from indexer.progress import SILENT, Progress
from indexer.store import frames
from indexer.store.activity import announced
from indexer.store.catalog import source_named
from indexer.store.collection import Collection
from indexer.store.files import read_arrays, read_json
from indexer.store.records import File


@dataclass
class Findings:
    checked: int = 0  # frames
    repaired: list[str] = field(default_factory=list)
    unrepaired: list[str] = field(default_factory=list)


def rebuild(collection: Collection, engine: str | None = None, progress: Progress = SILENT) -> None:
    """Fit a new generation and build a new index from the store, while searches go on with the old."""
    with announced(collection, progress) as shown:
        engine = check_engine(engine or collection.published().engine)
        complete_parts(collection, shown)
        publish(collection, engine, shown, refit=True)
    prune(collection)


def repoint(collection: Collection, name: str, root: Path) -> None:
    """Say where a source is now."""
    catalog = collection.catalog()
    source = source_named(list(catalog.sources.values()), name)
    if not root.exists():
        raise NotFound(f"{root} does not exist")
    if any(other.root == str(root.resolve()) and other != source for other in catalog.sources.values()):
        raise BadInput(f"{root} is another source of this collection: remove that one first")
    catalog.point({source.id: root.resolve()})
    publish(collection)


def verify(collection: Collection, progress: Progress = SILENT) -> Findings:
    """Read everything that is stored, and make again whatever is damaged and can be."""
    findings = Findings()
    _check_records(collection, findings)
    _check_frames(collection, findings, progress)
    if completed := complete_parts(collection, progress):
        findings.repaired.append(f"the parts of {completed:,} frames were missing or damaged, and are extracted")
    sound = _index_is_sound(collection)
    publish(collection, progress=progress, refit=bool(completed) or not sound)
    if not sound:
        findings.repaired.append("the search index was missing or damaged, and is built again")
    return findings


def _check_records(collection: Collection, findings: Findings) -> None:
    for path in [*collection.folder.glob("manifests/[!.]*"), *collection.folder.glob("published.json")]:
        try:
            read_json(path)
        except ResightError:
            path.replace(path.with_name(f".damaged-{path.name}"))
            advice = "run `resight index` on every source, with --engine if it had one, and repeat any `resight remove`"
            findings.unrepaired.append(f"{path.relative_to(collection.folder)} was damaged and is set aside: {advice}")


def _check_frames(collection: Collection, findings: Findings, progress: Progress) -> None:
    families = [path.name for path in collection.folder.glob("features/*")]

    def is_sound(frame: str) -> bool:
        """Damaged files are deleted. Those of a family that a mode added are extracted again when it needs them."""
        for path in (collection.thumbnail(frame), *(collection.features(family, frame) for family in families)):
            if path.exists() and not _is_readable(path):
                path.unlink()
        return frames.is_stored(collection, frame)

    catalog = collection.catalog()
    names = list(dict.fromkeys(frame for _, content in catalog.indexed() for frame in content.frames))
    findings.checked, damaged = len(names), set()
    progress.stage("Checking", len(names))
    for part in slices(len(names), 256, 256):
        damaged |= {name for name, sound in zip(names[part], each(is_sound, names[part]), strict=True) if not sound}
        progress.advance(len(names[part]), len(names[part]))
    hurt = [(file, content) for file, content in catalog.indexed() if damaged.intersection(content.frames)]
    jobs = [PendingFile(file, catalog.locate(file), content.fps or DEFAULT_FPS) for file, content in hurt]
    if jobs:
        list(Extraction(collection, jobs, {}, progress))
    lost = []
    for file, content in hurt:
        if all(frames.is_stored(collection, frame) for frame in content.frames):
            findings.repaired.append(f"the features of {catalog.locate(file)} were damaged, and are extracted again")
        else:
            cause = "its features are damaged and its original is gone or changed; it is left out until it is indexed"
            findings.unrepaired.append(f"{catalog.locate(file)}: {cause}")
            lost.append(File(file.source, file.path, file.size, file.modified, None, cause))
    catalog.record(lost)


def _is_readable(path: Path) -> bool:
    try:
        read_arrays(path) if path.suffix == ".npz" else read_photo(path)
    except ResightError:
        return False
    return True


def _index_is_sound(collection: Collection) -> bool:
    """With what modes have built beside it."""
    with collection.lock():
        published = collection.published()
        engine, folder = open_engine(collection, published.engine), collection.generation(published.generation)
        names = [name for name in engine.names() if name.startswith(published.index)]
        fitted = all(map(_is_readable, {folder / FILE, *folder.glob("*.npz")}))
        return not published.index or (fitted and published.index in names and all(map(engine.is_intact, names)))

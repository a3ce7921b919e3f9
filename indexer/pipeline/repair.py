"""`resight verify`, `rebuild` and `repoint`: keeping a collection sound."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from indexer.encoding.generation import FILE
from indexer.engines import check_engine, open_engine
from indexer.errors import BadInput, ResightError
from indexer.ids import content_id
from indexer.media.locations import Location
from indexer.parallel import each
from indexer.pipeline.damage import REMEDY, damaged_frames, is_readable, salvaged
from indexer.pipeline.erasure import prune
from indexer.pipeline.extract import DEFAULT_FPS, PendingFile
from indexer.pipeline.families import complete_features
from indexer.pipeline.intake import take_in
from indexer.pipeline.migration import index_is_outdated, is_outdated, raise_format
from indexer.pipeline.publish import publish
from indexer.progress import SILENT, Progress
from indexer.store import manifests
from indexer.store.activity import announced
from indexer.store.catalog import Catalog, source_named
from indexer.store.collection import EMBEDDED, MANIFESTS, PUBLISHED, Collection
from indexer.store.home import is_at_home
from indexer.store.manifests import DamagedManifest
from indexer.store.originals import Signature
from indexer.store.presets import check_preset, choose_preset
from indexer.store.records import File
from indexer.store.removals import Place
from indexer.store.sources import check_exists


@dataclass
class Findings:
    """What `verify` found, as lines for the user."""

    checked: int = 0  # frames
    repaired: list[str] = field(default_factory=list)
    unrepaired: list[str] = field(default_factory=list)


def rebuild(
    collection: Collection, engine: str | None = None, progress: Progress = SILENT, preset: str | None = None
) -> None:
    """Fit a new generation and build a new index from the store, while searches go on with the old."""
    collection.check_writable()
    preset = preset and check_preset(preset)
    engine = check_engine(engine or collection.published().engine)
    with collection.lock():  # the checkpoint may be hiding that a manifest is lost
        manifests.mend(collection.folder / MANIFESTS)
    catalog = collection.catalog(replay=True)
    raise_format(collection)
    if preset:
        choose_preset(collection, preset)
    with announced(collection, progress) as shown:
        _read_outdated(collection, catalog, shown)
        complete_features(collection, catalog, shown)
        publish(collection, engine, shown, refit=True, catalog=catalog)
    prune(collection, catalog)


def repoint(collection: Collection, name: str, root: Location) -> None:
    """Say where a source is now."""
    collection.check_writable()
    catalog = collection.catalog()
    source = source_named(list(catalog.sources.values()), name)
    check_exists(root)
    if any(other.root == str(root.resolve()) and other != source for other in catalog.sources.values()):
        raise BadInput(f"{root} is another source of this collection: remove that one first")
    catalog.point({source.id: root.resolve()})
    publish(collection, catalog=catalog)


def verify(collection: Collection, progress: Progress = SILENT) -> Findings:
    """Read everything that is stored and every original at hand, and make again whatever is damaged and can be."""
    collection.check_writable()
    findings = Findings()
    _check_published(collection, findings)
    check_engine(collection.published().engine)
    index_is_sound = _index_is_sound(collection)  # first, so that an engine that is unwell leaves all as it was
    catalog = _check_manifests(collection, findings)
    raise_format(collection)
    _check_originals(collection, catalog, findings, progress)
    _check_frames(collection, catalog, findings, progress)
    is_upgrade = _read_outdated(collection, catalog, progress)
    completed = complete_features(collection, catalog, progress)
    if completed and not is_upgrade:
        findings.repaired.append(f"some features of {completed:,} frames were missing or damaged, and are extracted")
    refit = bool(completed) or not index_is_sound or index_is_outdated(collection)
    publish(collection, progress=progress, refit=refit, catalog=catalog, compare_keys=True)
    if not index_is_sound:
        findings.repaired.append("the search index was missing or damaged, and is built again")
    return findings


def _jobs(catalog: Catalog, files: Iterable[File]) -> list[PendingFile]:
    """For reading again those of `files` whose originals are at hand. One that was edited is left to `index`."""
    jobs = []
    for file in files:
        with suppress(OSError):
            location = catalog.locate(file)
            signature = Signature.of(location.stat())
            if signature.size == file.size:
                fps = (file.content and file.content.fps) or DEFAULT_FPS
                jobs.append(PendingFile(File.seen(file.source, file.path, signature), location, fps, file))
    return jobs


def _read_outdated(collection: Collection, catalog: Catalog, progress: Progress) -> bool:
    """Read again what an earlier release read. True if there was any such file at hand."""
    jobs = _jobs(catalog, filter(is_outdated, catalog.files.values()))
    for file in take_in(collection, catalog, jobs, progress):
        if file.problem:
            progress.problem(str(catalog.locate(file)), file.problem)
    if left := [file for file, _ in catalog.indexed() if is_outdated(file) and not file.problem]:
        cause = f"{catalog.locate(left[0])} is gone or has changed; they stay as an earlier release read them"
        progress.problem(f"reading {len(left):,} files again", cause)
    return bool(jobs)


def _check_published(collection: Collection, findings: Findings) -> None:
    try:
        collection.published()
    except (ResightError, TypeError):
        (collection.folder / PUBLISHED).replace(collection.folder / f".damaged-{PUBLISHED}")
        advice = "if the index was in Elasticsearch, run `resight rebuild --engine URL`"
        findings.unrepaired.append(f"{PUBLISHED} was damaged and is set aside: {advice}")


def _check_manifests(collection: Collection, findings: Findings) -> Catalog:
    with collection.lock():
        restored = manifests.mend(collection.folder / MANIFESTS)
    for name in restored:
        findings.repaired.append(f"{MANIFESTS}/{name} was missing or damaged, and is restored from its spare")
    while True:
        try:
            return collection.catalog(replay=True)
        except DamagedManifest as error:
            manifests.set_aside(error.path)
            findings.unrepaired.append(
                f"{MANIFESTS}/{error.path.name} and its spare were damaged, and are set aside: run `resight index` on "
                "every source, and repeat any `resight remove` and any change to metadata"
            )


def _check_originals(collection: Collection, catalog: Catalog, findings: Findings, progress: Progress) -> None:
    """Finds the files that look unchanged by their size and time, and have other bytes."""

    def is_replaced(job: PendingFile) -> bool:
        assert job.before and job.before.content
        try:
            return content_id(job.location) != job.before.content.id
        except OSError:
            return False
        finally:
            progress.advance(job.work)

    at_hand = _jobs(catalog, (file for file, _ in catalog.indexed()))
    alike = [job for job in at_hand if job.before and job.before.modified == job.file.modified]
    if alike:
        progress.stage("Checking originals", sum(job.work for job in alike))
    replaced = [replace(job, before=None) for job, found in zip(alike, each(is_replaced, alike), strict=True) if found]
    for file in take_in(collection, catalog, replaced, progress):
        change = f"{catalog.locate(file)} has changed, though its size and time have not"
        if file.content:
            findings.repaired.append(f"{change}, and is indexed again")
        else:
            findings.unrepaired.append(f"{change}, and is left out: {file.problem or 'it is not media'}")


def _check_frames(collection: Collection, catalog: Catalog, findings: Findings, progress: Progress) -> None:
    """A file that an earlier `verify` cut down to its sound frames is checked against its whole record."""
    whole = {file.place: catalog.reading(own.id, own.fps) or own for file, own in catalog.indexed()}
    names = list(dict.fromkeys(frame for content in whole.values() for frame in content.frames))
    findings.checked = len(names)
    damaged = damaged_frames(collection, names, progress)
    hurt = [place for place, content in whole.items() if damaged.intersection(content.frames)]
    healed = [place for place in whole.keys() - set(hurt) if catalog.files[place].problem.endswith(REMEDY)]
    catalog.record([replace(catalog.files[place], content=whole[place], problem="") for place in healed])

    marked = [replace(catalog.files[place], problem="it is damaged") for place in hurt if place in catalog.files]
    mended: set[Place] = set()
    for file in take_in(collection, catalog, _jobs(catalog, marked), progress):
        mended |= set() if file.problem else {file.place}
    still_damaged = damaged_frames(collection, sorted(damaged), SILENT)
    with collection.lock("features"):
        catalog.refresh()
        changed = []
        for file in (catalog.files[place] for place in hurt if place in catalog.files):
            content = whole[file.place]
            if file.place in mended or not still_damaged.intersection(content.frames):
                findings.repaired.append(
                    f"the features of {catalog.locate(file)} were damaged, and are extracted again"
                )
            elif file.content and (file.content.id, file.content.reader) == (content.id, content.reader):
                changed.append(salvaged(collection, file, content))
                findings.unrepaired.append(f"{catalog.locate(file)}: {changed[-1].problem}")
        catalog.record([file for file in changed if file != catalog.files[file.place]])


def _index_is_sound(collection: Collection) -> bool:
    """With what modes have built beside it. Raises `Unavailable` if the engine cannot tell just now.

    An index that is about to be replaced anyway is not judged: an earlier release's, or the original's in a copy."""
    with collection.lock():
        published = collection.published()
        if not published.index or index_is_outdated(collection):
            return True
        folder = collection.generation(published.generation)
        if not all(map(is_readable, {folder / FILE, *folder.glob("*.npz")})):
            return False
        if published.engine != EMBEDDED and not is_at_home(collection):
            return True
        engine = open_engine(collection, published.engine)
        names = [name for name in engine.names() if name.startswith(published.index)]
        return published.index in names and all(map(engine.is_intact, names))

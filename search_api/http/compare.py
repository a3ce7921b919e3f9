"""Routes that compare methods."""

import re
import uuid
from typing import Annotated, Any

from apiflask import APIBlueprint
from flask import Response, send_from_directory
from pydantic import Field

from indexer.errors import NotFound
from indexer.store import reports
from search_api.evaluation.judgements import parse_judgements, parse_run
from search_api.evaluation.topics import parse_topics
from search_api.http.access import writes
from search_api.http.context import context, heavy, service
from search_api.http.forms import media
from search_api.http.jobs import ACCEPTED, accepted
from search_api.retrieval.modes import COMPARED, named_modes
from search_api.service.jobs import Job
from search_api.values.schemas import Body

blueprint = APIBlueprint("compare", __name__, url_prefix="/api")

Name = Annotated[str, Field(min_length=1, max_length=200)]
REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


class CompareBody(Body):
    """What to compare, and on which topics."""

    topics: str = Field(description="A topics file's text, with ids of uploads or frames as `image` and `mask`")
    judgements: str = Field(description="A judgement file's text")
    modes: list[Name] = Field(list(COMPARED), max_length=32)
    runs: dict[Name, str] = Field({}, max_length=32, description="Other systems' TREC runs as text, by name")


@blueprint.post("/comparisons")
@blueprint.input(CompareBody)
@blueprint.doc(responses=ACCEPTED)
@writes
@heavy
def start_comparison(json_data: CompareBody) -> Response:
    """Run and score several modes. The job's result has the summary, and the addresses of the report and the runs."""
    opened, modes, name = service(), named_modes(json_data.modes), uuid.uuid4().hex
    topics = parse_topics(json_data.topics, "topics", opened.media.original, opened.uploads.read)
    judgements = parse_judgements(json_data.judgements, "judgements")
    others = [parse_run(text, label, label) for label, text in json_data.runs.items()]

    def work(job: Job) -> dict[str, Any]:
        from search_api.evaluation.comparison import compare
        from search_api.evaluation.report import write_report

        comparison = compare(opened, topics, judgements, modes, others, job)
        folder = opened.collection.comparisons / name
        examples = [[example.original.id for example in topic.examples()] for topic in comparison.topics]
        reports.note_examples(folder, examples)
        files = write_report(opened, comparison, folder)
        summary = comparison.summary().astype(object)
        return {
            "summary": summary.where(summary.notna(), None).reset_index().to_dict("records"),
            "notes": comparison.notes,
            "files": {file: f"/api/comparisons/{name}/{file.replace('%', '%25')}" for file in files},
        }

    return accepted(context().jobs.submit(f"Comparing on {len(topics)} topics", work))


@blueprint.get("/comparisons/<id>/<file>")
@blueprint.doc(responses=media("*/*", "The file"))
def comparison_file(id: str, file: str) -> Response:
    """One of a finished comparison's files. The report shows no picture of a file that has left the collection."""
    folder = service().collection.comparisons / id
    if not re.fullmatch("[0-9a-f]{32}", id) or file not in [path.name for path in folder.glob("[!.]*")]:
        raise NotFound("there is no such comparison, or it has no such file")
    if file == reports.PAGE:
        table = service().table()
        response = Response(
            reports.page_without(folder, lambda content: not table.copies(content)), mimetype="text/html"
        )
        response.headers["Cache-Control"] = "no-cache"
    else:
        response = send_from_directory(folder, file)
    response.headers["Content-Security-Policy"] = REPORT_POLICY
    return response

"""Routes that follow jobs."""

from typing import Any, Literal

import orjson
from apiflask import APIBlueprint
from flask import Response, jsonify
from pydantic import BaseModel, Field

from search_api.http.context import context
from search_api.service.jobs import GrowingResult, Job

blueprint = APIBlueprint("jobs", __name__, url_prefix="/api")


class JobState(BaseModel):
    """How far a job is."""

    id: str
    title: str
    state: Literal["queued", "running", "done", "failed"]
    step: str
    done: float
    total: float
    problems: list[dict[str, str]]
    result: Any
    error: str
    error_kind: str = ""


class JobList(BaseModel):
    """Without the results that grow, which may be long."""

    jobs: list[JobState]


class Known(BaseModel):
    """What a client has of a job's result already."""

    after: int = Field(0, ge=0, description="Leave out so many entries at the start of a result that grows")


def _state(job: Job) -> JobState:
    state = JobState.model_validate(job, from_attributes=True)
    if isinstance(state.result, GrowingResult):
        state.result = None
    return state


def accepted(job: Job) -> Response:
    """The answer to a request that has become a job."""
    response = jsonify(job=_state(job).model_dump())
    response.status_code, response.headers["Location"] = 202, f"/api/jobs/{job.id}"
    return response


ACCEPTED: dict[int | str, Any] = {202: {"description": "`{job}`: follow it at the address in `Location`"}}


@blueprint.get("/jobs")
@blueprint.output(JobList)
def jobs() -> JobList:
    """This server's recent jobs, newest first."""
    return JobList(jobs=[_state(job) for job in context().jobs.recent()])


@blueprint.get("/jobs/<job>")
@blueprint.input(Known, location="query")
@blueprint.output(JobState)
def job(job: str, query_data: Known) -> Any:
    """A job's progress, and then its result or error. The result of a job that finds appearances grows as it runs."""
    asked = context().jobs.get(job)
    state = _state(asked)  # before the result, so that a job that is called done has all of it
    if not isinstance(asked.result, GrowingResult):
        return state
    body = state.model_dump() | {"result": asked.result.after(query_data.after)}
    return Response(orjson.dumps(body), mimetype="application/json")

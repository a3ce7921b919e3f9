"""Routes that follow jobs."""

from typing import Any, Literal

from apiflask import APIBlueprint
from flask import Response, jsonify
from pydantic import BaseModel

from search_api.http.context import context
from search_api.service.jobs import Job

blueprint = APIBlueprint("jobs", __name__, url_prefix="/api")


class JobState(BaseModel):
    id: str
    title: str
    state: Literal["queued", "running", "done", "failed"]
    step: str
    done: float
    total: float
    problems: list[dict[str, str]]
    result: Any
    error: str


class JobList(BaseModel):
    jobs: list[JobState]


def _state(job: Job) -> JobState:
    return JobState.model_validate(job, from_attributes=True)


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
@blueprint.output(JobState)
def job(job: str) -> JobState:
    """A job's progress, and then its result or error."""
    return _state(context().jobs.get(job))

"""Routes of the web page."""

from apiflask import APIBlueprint

blueprint = APIBlueprint("browse", __name__)

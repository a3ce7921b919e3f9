"""Routes of the web page."""

from apiflask import APIBlueprint

blueprint = APIBlueprint("workbench", __name__)

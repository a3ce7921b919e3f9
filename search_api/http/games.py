"""Routes of the web page."""

from apiflask import APIBlueprint

blueprint = APIBlueprint("games", __name__)

"""How long jobs tell their caller what they are doing."""


class Progress:
    """Ignores everything. The command and the server each show it in their own way. Called from any thread."""

    def stage(self, name: str, total: float) -> None:
        """A new part of the job starts, with `total` units of work."""

    def advance(self, work: float, frames: int = 0) -> None:
        """`work` more units are done, and `frames` more frames."""

    def problem(self, path: str, cause: str) -> None:
        """A file or folder was left out, in whole or in part."""


SILENT = Progress()

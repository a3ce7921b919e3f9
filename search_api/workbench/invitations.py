"""Invitations: secrets in links, each of which lets its holder work on one task list or game and do nothing else."""

import hmac
import secrets
from abc import ABC, abstractmethod
from typing import Any, Generic, Literal, Protocol, TypeVar

from pydantic import TypeAdapter

from indexer.store.collection import Collection
from search_api.workbench.journal import Entry, Journals

E = TypeVar("E", bound=Entry)


class Invited(Entry):
    """An invitation was made, or revoked."""

    kind: Literal["invited"] = "invited"
    invitation: str | None


class Work(Protocol):
    """A task list or a game."""

    id: str

    @property
    def images(self) -> set[str]:
        """The ids of those that are needed to do it."""


class Inviting(ABC, Generic[E]):
    """A sort of work to which people can be invited. An invitation is the work's id, a dot, and a secret."""

    def __init__(self, collection: Collection, sort: str, kinds: TypeAdapter[E]) -> None:
        self._journals: Journals[Any] = Journals(collection, sort, kinds)

    @abstractmethod
    def get(self, id: str) -> Work:
        """Work that must exist."""

    def invitation(self, id: str) -> str | None:
        """The one that holds now, if any."""
        made = [entry.invitation for entry in self._journals.read(id) if isinstance(entry, Invited)]
        return made[-1] if made else None

    def invite(self, id: str, user: str) -> str:
        """The invitation that holds now, or else a new one."""
        with self._journals.locked(id):
            self.get(id)
            if not (invitation := self.invitation(id)):
                invitation = f"{id}.{secrets.token_hex(16)}"
                self._journals.append(id, Invited(user=user, invitation=invitation))
        return invitation

    def revoke(self, id: str, user: str) -> None:
        """Shut out all who hold the invitation."""
        with self._journals.locked(id):
            self.get(id)
            self._journals.append(id, Invited(user=user, invitation=None))

    def opened_by(self, invitation: str) -> Work | None:
        """The work that an invitation is for, if it holds."""
        id = invitation.partition(".")[0]
        holding = self.invitation(id)
        if holding and hmac.compare_digest(holding.encode(), invitation.encode(errors="replace")):
            return self.get(id)
        return None

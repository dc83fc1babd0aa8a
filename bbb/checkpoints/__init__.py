"""Checkpoints, from which a run resumes exactly. :class:`Checkpoint` serves loops of your own too."""

from bbb.checkpoints.file import FORMAT_VERSION, Checkpoint

__all__ = ["FORMAT_VERSION", "Checkpoint"]

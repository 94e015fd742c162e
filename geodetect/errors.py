"""Failures that the user can mend. Each message is one line that gives the cause and the remedy."""


class GeodetectError(Exception):
    """Base of every failure that is shown without a traceback (exit status 1)."""


class UsageError(GeodetectError):
    """The options contradict each other or make no sense (exit status 2)."""


class SceneError(GeodetectError):
    """A raster cannot be read, placed on the ground or used for the target."""


class VectorError(GeodetectError):
    """An area of interest, a label file, a register or an earlier result cannot be used."""


class ModelError(GeodetectError):
    """A model file cannot be loaded, or cannot run on the chosen device."""


class MissingExtraError(ModelError):
    """Something needs the [torch] or the [dask] extra, which is not installed."""


class OutputError(GeodetectError):
    """A result cannot be written where it was asked for."""

from jetprov.errors import JetprovError


class LabError(JetprovError):
    """A lab could not be built, started or reached."""


class LabUnavailable(LabError):
    """This machine lacks something that every lab needs."""

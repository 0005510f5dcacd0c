"""Errors whose message is written for the user: the cause, then the next step."""


class PerBiteError(Exception):
    """Something went wrong that a user can put right."""


class InputRefused(PerBiteError):
    """The request cannot be carried out as given, and no work was started."""


class Unmeasurable(PerBiteError):
    """One state has no trustworthy volume. Trying the same input again will not help."""


class Fault(PerBiteError):
    """One state failed for a reason that may pass, such as a crash. A resumed run tries again."""

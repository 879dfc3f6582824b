"""The one exception that is meant for users."""


class StyleMixerError(ValueError):
    """A fault that the user can put right. Its message is one line and names the cause."""


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def missing_extra(purpose: str, extra: str) -> StyleMixerError:
    return StyleMixerError(
        f'{purpose} needs the "{extra}" extra; in a checkout, run pip install ".[{extra}]"'
    )

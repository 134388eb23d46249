"""Any exception in words for a user. The command line, MCP and HTTP all report failures through here."""

from msgspec import Struct

from b2m.kernel.messages.errors import Refusal


class Failure(Struct, frozen=True):
    """What went wrong, what mends it, and any further reasons. `is_bug` says that b2m itself is at fault."""

    message: str
    remedy: str = ""
    details: tuple[str, ...] = ()
    is_bug: bool = False

    @property
    def errors(self) -> list[str]:
        return [f"{self.message} {self.remedy}".rstrip(), *self.details]


def failure_of(error: BaseException) -> Failure:
    match error:
        case Refusal():
            return Failure(error.message, error.remedy, tuple(error.errors[1:]))
        case KeyboardInterrupt():
            return Failure("Interrupted.")
        case UnicodeEncodeError():
            return Failure("An argument or a file name is not UTF-8 text. Nothing was written.")
        case OSError():
            return Failure(f"{error.filename or 'The system refused'}: {error.strerror or error}.")
    remedy = "Running the command with B2M_DEBUG=1 shows where."
    return Failure(f"A fault in b2m itself: {error!r}.", remedy, is_bug=True)

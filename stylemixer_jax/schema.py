"""The base of every validated, serialisable group of settings."""

from typing import Annotated, Any, Self

import msgspec

Count = Annotated[int, msgspec.Meta(ge=1)]
Index = Annotated[int, msgspec.Meta(ge=0)]
Weight = Annotated[float, msgspec.Meta(ge=0)]
Positive = Annotated[float, msgspec.Meta(gt=0)]
Seed = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Frozen and hashable, so that jitted functions can take it as a static argument."""

    def replace(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)

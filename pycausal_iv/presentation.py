"""The ways in which every result can be shown and kept. Each loads its code when first used."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    pass


class Presentable:
    def summary(self) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.summary()

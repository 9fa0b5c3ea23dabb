"""From a record's key to its model, within the limits on their number and memory."""

import difflib
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamadj.compiled import Integers
from streamadj.engine.tenant import EMPTY_BYTES, Tenant
from streamadj.errors import StreamadjError
from streamadj.limits import MAX_NAME_BYTES
from streamadj.model import setup
from streamadj.records.categories import category_key
from streamadj.runtime.message import NONE
from streamadj.settings import Settings
from streamadj.store.contents import Usage

MEASURE_EVERY = 1 << 16
"""Records between two measurements of the models' memory."""
MOST_VISITS = 1 << 16
"""Of an erasure that names no tenant to a model, in one run of the loop."""


class Groups(NamedTuple):
    """Some records, by model."""

    tenants: list[Tenant]
    owners: Integers
    """For each record, its place among them, or NONE."""

    def order(self, for_all: Integers, first: int, end: int) -> tuple[Integers, Integers]:
        """Some rows, of one model after another, and where each one's end. All models get the rows `for_all`."""
        rows, for_all = (
            first + np.flatnonzero(self.owners[first:end] >= 0),
            for_all[(first <= for_all) & (for_all < end)],
        )
        if len(self.tenants) == 1 and not len(for_all):
            return rows, np.array([len(rows)])
        owners = np.append(self.owners[rows], np.repeat(np.arange(len(self.tenants)), len(for_all)))
        rows = np.append(rows, np.tile(for_all, len(self.tenants)))
        return rows[np.lexsort((rows, owners))], np.cumsum(np.bincount(owners, minlength=len(self.tenants)))


class Tenants:
    def __init__(self, settings: Settings, tenants: Iterable[Tenant], usage: Usage) -> None:
        self.by_name, self.usage = {tenant.name: tenant for tenant in tenants}, usage
        self.configure(settings, ())

    def configure(self, settings: Settings, tenants: Iterable[Tenant]) -> None:
        self._settings, self._template = settings, setup.new_model(settings) if settings.model_per else None
        for tenant in tenants:
            tenant.configure(settings)

    def new(self, name: str) -> Tenant:
        """An empty model, which is not kept."""
        return Tenant.new(self._settings, name, self._template or setup.new_model(self._settings))

    def one(self, name: str | None) -> Tenant:
        if not self._settings.model_per and name:
            raise StreamadjError(f"there is no model {name!r}: this is a single model, without model_per")
        if (tenant := self.by_name.get(name or "")) is not None:
            return tenant
        if not name:
            raise StreamadjError("there is a model for each tenant: name one")
        hints = (f"; is it {like!r}?" for like in difflib.get_close_matches(str(name), self.by_name, 1))
        raise StreamadjError(f"there is no model {name!r}{''.join(hints)}")

    def some(self, name: str | None) -> list[Tenant]:
        """That one, or all."""
        return list(self.by_name.values()) if name is None else [self.one(name)]

    def remove(self, names: Iterable[str]) -> None:
        for tenant in {self.one(name) for name in names}:
            del self.by_name[tenant.name]
        self.measure()

    def rename(self, old: str, new: str | None, confounder: str | None, tenant: str | None, fold: bool | None) -> None:
        """Check and do what `Engine.rename` asks, in one model or in all that have `old`. No new name retires it."""
        if confounder is not None and confounder not in self._settings.names:
            raise StreamadjError(f"there is no confounder {confounder!r}; there are {list(self._settings.names)}")
        if new is not None and not (category_key(new) and len(new.encode(errors="replace")) <= MAX_NAME_BYTES):
            raise StreamadjError(f"the new name must have from 1 to {MAX_NAME_BYTES:,} bytes, and not be blank")
        m = None if confounder is None else self._settings.names.index(confounder)
        if not (found := [own for own in self.some(tenant) if own.categories(m).find(old) != NONE]):
            raise StreamadjError(f"there is no class {old!r}" if m is None else f"{confounder!r} has no value {old!r}")
        is_taken = new is not None and any(own.categories(m).is_other(new, old) for own in found)
        if fold and not is_taken:
            raise StreamadjError(f"there is no other {new!r} to fold {old!r} into; rename gives it a new name")
        if fold is False and is_taken:
            raise StreamadjError(f"there is a {new!r} already; fold merges {old!r} into it")
        for own in found:
            own.rename(m, old, new)

    def measure(self) -> None:
        self.usage.bytes = sum(tenant.size() for tenant in self.by_name.values())

    def cuts(self, for_all: NDArray[np.bool_]) -> Iterator[slice]:
        """Cut records where memory is to be measured, and count them. `for_all` marks those that go to every model."""
        if not self._settings.model_per:
            yield slice(0, len(for_all))
            return
        cuts = range(MEASURE_EVERY - self.usage.records % MEASURE_EVERY, len(for_all), MEASURE_EVERY)
        step = MOST_VISITS // (len(self.by_name) + 1) + 1
        for first, end in pairwise([0, *sorted({*cuts, *np.flatnonzero(for_all)[step::step].tolist()}), len(for_all)]):
            yield slice(first, end)
            self.usage.records += end - first
            if end > first and self.usage.records % MEASURE_EVERY == 0:
                self.measure()

    def _refusal(self) -> str | None:
        settings = self._settings
        if len(self.by_name) >= settings.max_models:
            return f"there are {len(self.by_name):,} already, the most that max_models allows"
        if self.by_name and self.usage.bytes + EMPTY_BYTES > settings.models_mb * 2**20:
            return f"the others take the {settings.models_mb:,g} MB that models_mb allows"
        return None

    def group(self, names: pa.Array, is_used: NDArray[np.bool_], refused: dict[int, str] | None) -> Groups:
        """A new name gets a model, or else its rows are `refused`. To score there is no such dict, and nothing changes.

        Then a model that has seen no message has a stand-in, which predicts the suggestions.
        """
        places, keys = np.zeros(len(is_used), np.int64), [""]
        if self._settings.model_per:
            encoded = names.filter(is_used).dictionary_encode()
            places[is_used], keys = encoded.indices.to_numpy(), encoded.dictionary.to_pylist()
        tenants, owners, reasons = list[Tenant](), [], {}
        for place, key in enumerate(keys):
            tenant = self.by_name.get(key)
            if refused is None:
                stands_in = self._settings.suggestions and not (tenant and tenant.stream.arrived)
                tenant = self.new(key) if stands_in else tenant
            elif tenant is None and (reason := self._refusal()):
                reasons[place] = f"too many models: {key[:40]!r} gets none, since {reason}"
            elif tenant is None:
                tenant = self.by_name[key] = self.new(key)
                self.usage.bytes += EMPTY_BYTES
            owners.append(len(tenants) if tenant else NONE)
            tenants += [tenant] if tenant else []
        found = np.where(is_used, np.array([*owners, NONE])[places], NONE)
        if reasons and refused is not None:
            refused |= {row: reasons[places[row]] for row in np.flatnonzero(is_used & (found == NONE)).tolist()}
        return Groups(tenants, found)

    def with_all(self, groups: Groups) -> Groups:
        present = {tenant.name for tenant in groups.tenants}
        return groups._replace(tenants=groups.tenants + [t for name, t in self.by_name.items() if name not in present])

"""Time zones. A column of date-times holds UTC, and its batch says in which zone they were given."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from betahat.arrays import Array


@dataclass(frozen=True, slots=True)
class Zoned:
    """Date-times with their zone, as a column of a result, a key or the labels of levels."""

    utc: Array
    zone: str
    """A name in the IANA database, or a fixed offset such as `+05:30`."""

    def __len__(self) -> int:
        return len(self.utc)

    def datetimes(self) -> list[datetime | None]:
        """Aware date-times, to the microsecond."""
        zone = self.tzinfo()
        return [t and t.replace(tzinfo=UTC).astimezone(zone) for t in self.utc.astype("M8[us]").tolist()]

    def labels(self) -> list[str]:
        """The local time, spelt as a time without a zone is. None may be missing.

        An hour that comes twice, when clocks go back, is told from the first by its offset.
        """
        times = [time for time in self.datetimes() if time]
        local = self.utc + np.array([time.utcoffset() for time in times], "m8[s]")
        text = np.datetime_as_string(local, unit="auto").tolist()
        return [label + (f"{t:%z}" if t.fold else "") for label, t in zip(text, times, strict=True)]

    def tzinfo(self) -> tzinfo:
        if self.zone[0] in "+-":
            return timezone(datetime.strptime(self.zone, "%z").utcoffset() or timedelta())
        return UTC if self.zone == "UTC" else ZoneInfo(self.zone)


def time_labels(times: Array, zone: str | None) -> list[str]:
    return Zoned(times, zone).labels() if zone else np.datetime_as_string(times, unit="auto").tolist()


def zone_of(values: Any) -> str | None:
    """The zone of date-times that are held by polars, pandas, Arrow or Python, if they have one."""
    if isinstance(values, pl.Series):
        return getattr(values.dtype, "time_zone", None)
    kind = getattr(values, "dtype", getattr(values, "type", None))
    if kind is None or (isinstance(kind, np.dtype) and kind.kind == "O"):
        # NaT, like NaN, differs from itself.
        first = next((v for v in values if isinstance(v, datetime) and v == v), None)
        zone: Any = first and first.tzinfo
    else:
        zone = getattr(getattr(kind, "pyarrow_dtype", kind), "tz", None)
    if zone is None or isinstance(zone, str):
        return zone
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):  # of zoneinfo, or pytz
        return str(name)
    offset = f"{datetime.min.replace(tzinfo=timezone(zone.utcoffset(None) or timedelta())):%z}"
    return "UTC" if offset == "+0000" else f"{offset[:3]}:{offset[3:5]}"

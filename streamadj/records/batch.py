"""The form in which records reach the engine: an Arrow record batch with fixed column names.

=============  ==================  ==========================================================
column         type                null means
=============  ==================  ==========================================================
``id``         string              the engine gives a running number
``time``       timestamp (µs, UTC) the stream's clock stands still
``text``       string              the record is a late label; an empty string is a message
``label``      string              no label yet
``author``     string              unknown
``audited``    bool                not chosen at random for labelling
``z:NAME``     string              the confounder is missing
``keep:NAME``  any                 carried through to the prediction as NAME
=============  ==================  ==========================================================

An absent column is all null. Categories come as spelled: the engine knows that ``R`` and `` r`` are one.
"""

import pyarrow as pa

CONFOUNDER = "z:"
KEPT = "keep:"
TIME = pa.timestamp("us", tz="UTC")

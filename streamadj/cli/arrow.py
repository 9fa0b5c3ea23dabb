"""Loading Arrow as suits a command."""

import os
import sys


class _HidingPandas:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def load_arrow() -> None:
    """Call it before anything else imports Arrow."""
    # Arrow's own allocator holds on to about 100 MB more, and is no quicker here. It is chosen when Arrow loads.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    import pyarrow as pa

    # With its first array Arrow imports pandas, if it can. That takes half a second, and no command has a data frame.
    sys.meta_path.insert(0, hiding := _HidingPandas())
    try:
        pa.array([])
    finally:
        sys.meta_path.remove(hiding)

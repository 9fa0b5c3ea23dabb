"""Prometheus metrics and health checks, for the daemon and for ``replay``."""

from streamadj.monitoring.daemon import DaemonStats
from streamadj.monitoring.monitor import Monitor

__all__ = ["DaemonStats", "Monitor"]

"""The daemon inside a program of your own, which here reports each shift and stops after the first few.

python consumers/embedded.py CONFIG.toml [SHIFTS]
"""

import queue
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from streamadj.kafka.config import Config
from streamadj.kafka.daemon import Daemon
from streamadj.status import Event


def report_shifts(config: Config, wanted: int) -> None:
    # The stream waits for on_event, so it only hands the event over.
    events: queue.SimpleQueue[Event] = queue.SimpleQueue()
    daemon = Daemon(config, on_event=events.put)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(daemon.run)
        try:
            while wanted and not running.done():
                with suppress(queue.Empty):
                    if (event := events.get(timeout=1))["kind"] == "shift":
                        r = "undefined" if event["r_after"] is None else f"{event['r_after']:+.2f}"
                        print(f"{event['confounder']} shifted: r is now {r}", flush=True)
                        wanted -= 1
        finally:
            daemon.stop()
        running.result()


if __name__ == "__main__":
    report_shifts(Config.load(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 3)

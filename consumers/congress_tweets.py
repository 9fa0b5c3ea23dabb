"""Tell a member of Congress's party from a tweet, whichever party happens to be talking about health care.

    streamadj feed congress.parquet --label party --topic tweets --labels-topic tweet-labels --label-delay 7d
    python consumers/congress_tweets.py

A tweet is {"id", "time", "text", "author"} and its label {"id", "party"}. The environment overrides any setting, as in
STREAMADJ_BOOTSTRAP=broker:9092.
"""

import logging
import sys

from streamadj.errors import StreamadjError
from streamadj.kafka.config import Config
from streamadj.kafka.daemon import Daemon

HEALTH_CARE = ["aca", "affordable care act", "health care", "healthcare", "medicaid", "medicare", "obamacare"]

SETTINGS = {
    "name": "congress",
    "messages": "tweets",
    "labels": "tweet-labels",
    "columns": {"label": "party", "keep": ["author"]},
    # The topic is found in the text, so producers need not know of it.
    "model": {"keywords": {"healthcare": HEALTH_CARE}, "horizon": "30d"},
}

if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
    try:
        Daemon(Config.load(SETTINGS)).run()
    except StreamadjError as error:
        sys.exit(f"Error: {error}")

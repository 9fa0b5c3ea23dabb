"""Writing the predictions that the scorers of an earlier release had not got to."""

import logging
from contextlib import closing
from itertools import compress

from streamadj.engine import Output
from streamadj.errors import StreamadjError
from streamadj.kafka.config import Config
from streamadj.kafka.state.cursors import cursors_record, read_cursors, shard_of
from streamadj.kafka.state.journal import Entry
from streamadj.kafka.state.replica import Replica
from streamadj.kafka.tasks import outputs
from streamadj.kafka.tasks.outbox import Outbox, Turn

logger = logging.getLogger(__name__)


def write_missing_predictions(replica: Replica, outbox: Outbox, config: Config) -> None:
    """Each entry's go with the cursors, so this can be cut short anywhere. The replica is at the journal's end."""
    cursors = read_cursors(replica.log.cluster, config, settled=False)
    if min(cursors) >= replica.position:
        return
    if not (usable := [each for each in replica.head.snapshots if each.position <= min(cursors)]):
        raise StreamadjError(
            f"predictions are missing from position {min(cursors)} on, but {replica.log.topic} no longer goes back so "
            "far: was the cursors topic deleted? Export the model, and start from it under another name"
        )

    class Rewound(Replica):
        def apply(self, entry: Entry) -> Output | None:
            output = super().apply(entry)
            if output and entry.position > min(cursors):
                records, headers = outputs.predictions(entry, output.predictions)
                missing = [cursors[shard_of(key)] < entry.position for key, _ in records]
                turn = Turn()
                turn.add("predictions", list(compress(records, missing)), list(compress(headers, missing)))
                turn.add("cursors", [cursors_record([max(each, entry.position) for each in cursors])])
                outbox.send(turn)
            return output

    logger.info("going back to write the predictions after position %d", min(cursors))
    with closing(replica.log.another()) as log:
        Rewound(log, usable[-1]).catch_up(replica.offset)
    outbox.finish()

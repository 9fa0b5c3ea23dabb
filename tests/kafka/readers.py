"""Reading a whole topic with either client library, through none of the daemon's code."""

import time
from contextlib import closing
from types import SimpleNamespace

import confluent_kafka
import kafka

PATIENCE = 300


def with_kafka_python(address, topic, isolation):
    options = {"bootstrap_servers": address, "retry_backoff_ms": 20}
    reading = {"isolation_level": isolation, "fetch_max_wait_ms": 20, "metrics_enabled": False}
    with closing(kafka.KafkaConsumer(**options, **reading)) as consumer:
        partitions = [kafka.TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)]
        with closing(kafka.KafkaAdminClient(**options)) as admin:
            ends = admin.list_partition_offsets(dict.fromkeys(partitions, -1))
        consumer.assign(partitions)
        consumer.seek_to_beginning()
        found, deadline = [], time.monotonic() + PATIENCE
        while any(consumer.position(partition) < end.offset for partition, end in ends.items()):
            assert time.monotonic() < deadline, f"{topic} cannot be read to its end"
            found += [record for batch in consumer.poll(20, 100_000).values() for record in batch]
    return found


def with_confluent(address, topic, isolation):
    options = {"bootstrap.servers": address, "group.id": "reader", "enable.auto.commit": False, "log_level": 0}
    with closing(confluent_kafka.Consumer(options | {"isolation.level": "read_uncommitted"})) as asker:
        numbers = asker.list_topics(topic, 30).topics[topic].partitions
        spans = {n: asker.get_watermark_offsets(confluent_kafka.TopicPartition(topic, n), 30) for n in numbers}
    assert spans, f"{topic} does not exist"
    unread = {number: end for number, (beginning, end) in spans.items() if beginning < end}
    reading = {"isolation.level": isolation, "enable.partition.eof": True, "fetch.wait.max.ms": 20}
    with closing(confluent_kafka.Consumer(options | reading | {"fetch.queue.backoff.ms": 5})) as consumer:
        consumer.assign([confluent_kafka.TopicPartition(topic, n, confluent_kafka.OFFSET_BEGINNING) for n in unread])
        found, deadline = [], time.monotonic() + PATIENCE
        while unread:
            assert time.monotonic() < deadline, f"{topic} cannot be read to its end"
            for message in consumer.consume(100_000, 0.02):
                if error := message.error():
                    assert error.code() == confluent_kafka.KafkaError._PARTITION_EOF, error
                    if message.offset() >= unread.get(message.partition(), 0):
                        unread.pop(message.partition(), None)
                else:
                    fields = {name: getattr(message, name)() for name in ("partition", "offset", "key", "value")}
                    more = {"timestamp": message.timestamp()[1], "headers": message.headers() or []}
                    found.append(SimpleNamespace(**fields, **more))
    return found


READERS = {"kafka-python": with_kafka_python, "confluent": with_confluent}

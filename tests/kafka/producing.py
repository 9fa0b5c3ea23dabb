"""Sending records with keys, headers and timestamps of a test's choice."""

from kafka import KafkaProducer

from tests.kafka.harness import payload


def produce(deployment, records, topic=None):
    """Each record is a dict of the arguments of `KafkaProducer.send`. Its key may be a string, and its value a dict."""
    with KafkaProducer(bootstrap_servers=deployment.address, linger_ms=10, max_request_size=32 << 20) as producer:
        sent = []
        for record in records:
            key = record["key"].encode() if isinstance(record.get("key"), str) else payload(record.get("key"))
            encoded = record | {"key": key, "value": payload(record["value"])}
            sent.append(producer.send(topic or deployment.config.inputs[0], **encoded))
        for future in sent:
            future.get(60)

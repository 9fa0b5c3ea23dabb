"""librdkafka, through confluent-kafka, behind `interface`."""

"""Talking to the brokers: connections, logins, topics and the consumer group.

`interface` says what the daemon needs of a client library. Only `kafka_python` and `confluent` import one.
"""

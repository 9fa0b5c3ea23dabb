"""Talking to the brokers: connections, logins, topics, the consumer group and the order of a commit.

`interface` says what the daemon needs of a client library. Only `kafka_python` and `confluent` import one.
"""

"""Talking to the brokers: connections, logins, topics, the consumer group and the order of a commit."""

"""The default client library, kafka-python, behind `interface`."""

"""What a record is, in files, on Kafka and in Python."""

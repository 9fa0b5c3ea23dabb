"""What the daemon stores in Kafka, and the engine that follows it."""

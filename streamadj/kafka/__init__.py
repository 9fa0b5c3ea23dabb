"""The engine on Kafka, exactly once. To embed it, see `streamadj.kafka.config` and `streamadj.kafka.daemon`."""

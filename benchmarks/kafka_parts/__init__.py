"""The parts of kafka_daemon.py."""

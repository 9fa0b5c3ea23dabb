"""Why a key or a value cannot be decoded."""


class Undecodable(Exception):
    """The record is at fault, and becomes a dead letter. The message reads ``kind: detail``."""


class RegistryDown(Exception):
    """The schema registry is at fault, so the record waits."""

"""Publishers' formats, turned into Parquet that can be replayed."""

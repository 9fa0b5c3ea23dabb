"""The experiments of `streamadj experiment`. Each is seeded, and writes its results and a report to a folder."""

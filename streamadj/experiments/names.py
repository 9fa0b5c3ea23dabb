"""The methods' names, apart from their code so that the command line can list them quickly."""

STREAMING = {
    "track": "the engine, following p(y,z) from the text",
    "backdoor": "the engine, with back-door adjustment",
    "plain": "the engine, without adjustment",
}
BATCH = {
    "LR": "logistic regression",
    "BA": "back-door adjustment",
    "BAZ10": "back-door adjustment with v = 10",
    "LRS": "logistic regression on a balanced subsample",
    "M": "matching",
    "SO": "a model of p(y,z|x) with z summed out",
}
METHODS = STREAMING | BATCH
BASELINE = "LR"

"""The learner of docs/method.md in plain NumPy: one confounder, a fixed v, single words and no hashing.

It shares only its constants with the compiled one. Tables of cells are [value, class].
"""

from collections import defaultdict

import numpy as np
from scipy.special import softmax

from streamadj.learn import following, heads, priors, table, track

MOST = 3
"""Classes, and values."""
MEMORIES = np.array(priors.MEMORIES)


def scaled(weights, axis=None):
    return weights / weights.sum(axis=axis, keepdims=True)


def by_word(*shape):
    return defaultdict(lambda: np.zeros(shape))


class Bayes:
    """Complement naive Bayes. The last column counts labels whose outcome is missing."""

    def __init__(self):
        self.counts = by_word(MOST + 1)

    def score(self, x, n):
        mass = sum(self.counts.values(), np.zeros(MOST + 1))
        scale = (mass.sum() + n) * (n - 1) / n / (mass.sum() - mass[:n] + n - 1)
        outside = {word: self.counts[word].sum() - self.counts[word][:n] for word in x}
        logs = sum((x[word] * np.log1p(scale * outside[word]) for word in x), np.zeros(n))
        return (logs.mean() - logs) * n / 4

    def learn(self, x, outcome):
        for word in x:
            self.counts[word][MOST if outcome is None else outcome] += 1


class Head:
    def __init__(self, inputs):
        self.words, self.labels = by_word(MOST), 0
        self.first = np.array(heads.FIRST_BETA[:inputs])
        self.beta, self.information = self.first.copy(), np.zeros((inputs, inputs))
        self.bias, self.bias_information = np.zeros((2, MOST))

    def likelihood(self, x, *others):
        n = len(others[0])
        self.inputs = np.column_stack([sum((x[word] * self.words[word][:n] for word in x), np.zeros(n)), *others])
        return softmax(self.bias[:n] + self.inputs @ self.beta)

    def learn(self, proba, outcome):
        """Newton steps on β and the biases. Returns the errors, for the words."""
        n, longest = len(proba), heads.LONGEST_STEP
        kept = 1 - 1 / min(heads.FIRST_MEMORY + self.labels / 2, heads.LONGEST_MEMORY)
        centred, errors = self.inputs - proba @ self.inputs, np.eye(n)[outcome] - proba
        self.information = kept * self.information + centred.T * proba @ centred
        gradient = centred[outcome] - (1 - kept) * (self.beta - self.first)
        self.beta += np.linalg.solve(np.eye(len(gradient)) + self.information, gradient).clip(-longest, longest)
        self.bias_information[:n] = kept * self.bias_information[:n] + proba * (1 - proba)
        self.bias[:n] += (errors / (self.bias_information[:n] + heads.FIRST_MEMORY)).clip(-longest, longest)
        self.labels += 1
        return errors


def adagrad(squares, x, errors_by_head):
    """The heads of one half of the table share a word's sum of squares."""
    for word, value in x.items():
        squares[word] += value**2 * sum(errors @ errors for errors in errors_by_head.values()) / 2
        for head, errors in errors_by_head.items():
            head.words[word][: len(errors)] += table.RATE * errors * value / np.sqrt(table.FIRST_SQUARE + squares[word])


def judged(credence, chances):
    return (1 - priors.SWITCH) * scaled(credence * chances) + priors.SWITCH / len(credence)


def belief(gain, allowance):
    return np.clip((gain / allowance - 1) / (following.WHOLLY - 1), 0, 1)


def fading_mean(values, memory):
    return np.average(values, weights=(1 - 1 / memory) ** np.arange(len(values))[::-1])


class Reference:
    def __init__(self, v):
        self.per_cell, self.classes, self.values = max((0.1 * v) ** -2, 0.1), [], []
        self.plain, self.a, self.b, self.of_y, self.of_z = Head(2), Head(4), Head(4), Bayes(), Bayes()
        self.plain_squares, self.adjusted_squares = defaultdict(float), defaultdict(float)
        self.class_counts, self.cell_counts = np.zeros((len(MEMORIES), MOST)), np.zeros((len(MEMORIES), MOST, MOST))
        self.class_credence = self.tie_credence = scaled(np.ones(len(MEMORIES)))
        self.cells, self.text_cells, self.text_shares = np.zeros((MOST, MOST)), np.zeros((MOST, MOST)), np.zeros(MOST)
        self.earned = self.exceptions = self.tie_gain = self.shares_gain = 0.0
        self.wins = self.losses = self.behind = 0
        self.familiar_messages, self.familiar_labels = [], []

    def estimate_priors(self, n, k):
        usual = scaled(self.class_counts[-1, :k] + 1)
        self.shares_by_memory = np.vstack([scaled(self.class_counts[:-1, :k] + 2 * usual, 1), usual])
        self.labelled = self.class_credence @ self.shares_by_memory
        self.stale = 1 - np.exp(-self.behind / priors.STALE_AFTER)
        self.today = self.labelled + self.stale * (usual - self.labelled)
        self.pz, counts = scaled(self.cells[:n].sum(axis=1) + 0.5), self.cell_counts[:, :n, :k]
        margins = scaled(counts.sum(axis=2) + MEMORIES[0] * self.pz, 1)
        self.tie_by_memory = scaled(counts + self.per_cell * n * margins[:, :, None], 1)
        self.tie = np.tensordot(self.tie_credence, self.tie_by_memory, 1)

    def score(self, text):
        """Set the heads' likelihoods."""
        n, k, labels = max(len(self.values), 2), max(len(self.classes), 2), self.plain.labels
        self.estimate_priors(n, k)
        seen = {word: self.of_y.counts[word].sum() for word in text.split()}
        rarity = {word: 1 + table.RARITY * np.log((labels + 1) / (count + 1)) for word, count in seen.items()}
        self.x = x = {word: value / np.linalg.norm([*rarity.values()]) for word, value in rarity.items()}
        self.familiarity = np.mean([count > 0 for count in seen.values()])
        y_bayes, z_bayes, cells = self.of_y.score(x, k), self.of_z.score(x, n), self.cells[:n, :k]
        self.of_plain = self.plain.likelihood(x, y_bayes)
        y_words = self.plain.inputs[:, 0]

        def carried(scores, cells):
            return cells @ (scores - cells.sum(axis=0) @ scores / (cells.sum() + 1e-9)) / (cells.sum(axis=1) + 1)

        self.of_a = self.a.likelihood(x, y_bayes, carried(z_bayes, cells.T), y_words)
        self.of_b = self.b.likelihood(x, z_bayes, carried(y_bayes, cells), carried(y_words, cells))
        self.evidence = self.of_b @ self.tie

    def backdoor(self, pz):
        """Equation 5. The last share is that of a missing z."""
        return pz @ scaled(np.vstack([self.tie_by_memory[-1], np.ones(len(self.today))]) * self.of_a * self.today, 1)

    def novelty(self):
        labels = fading_mean(self.familiar_labels, following.GAIN_MEMORY)
        messages = fading_mean(self.familiar_messages or [labels], following.GAIN_MEMORY)
        return min(abs(messages / labels - 1), 1) if labels else 1

    def track(self):
        """Predict the scored text, and take EM steps on it."""
        (n, k), today, novelty, shrink = self.tie.shape, self.today, self.novelty(), following.SHRINK
        adjusted = self.of_a * self.evidence
        likelihood = (1 - self.earned) * self.of_plain / (self.of_plain @ today)
        likelihood += self.earned * adjusted / (adjusted @ today)

        margin = scaled(self.text_cells[:n, :k].sum(axis=1) + following.EMPTY * self.pz)
        tie = scaled(self.text_cells[:n, :k] + following.EMPTY * self.pz[:, None], 0)
        tie += shrink * (margin[:, None] - tie)
        allowance = following.TIE_ALLOWANCE + following.TIE_PER_NOVELTY * novelty
        allowance += following.TIE_PER_PARAMETER * ((k - 1) * (n - 1) - 0.5) / (self.exceptions + 1)
        self.tie_belief = self.stale * belief(self.tie_gain, allowance)
        without = likelihood / self.evidence
        likelihood = without * (self.of_b @ (self.tie + self.tie_belief * (tie - self.tie)))

        free = scaled(self.text_shares[:k] + following.EMPTY * today)
        free += shrink * (today - free)
        allowance = following.SHARES_ALLOWANCE + following.SHARES_PER_NOVELTY * novelty
        allowance += following.SHARES_PER_PARAMETER * (k - 1) / (self.plain.labels + 1)
        allowance *= max((self.losses - self.wins) / np.sqrt(self.wins + self.losses + 1), 1)
        self.shares_belief = self.stale * belief(self.shares_gain, allowance)
        shares = today + self.shares_belief * (free - today)

        if len(self.values) >= 2:
            cells, by_labels = (
                np.outer(self.of_b, without),
                scaled(self.tie * (margin / (self.tie @ shares))[:, None], 0),
            )
            gain = np.log((cells * shares * tie).sum() / (cells * shares * by_labels).sum())
            self.tie_gain += (gain - self.tie_gain) / following.GAIN_MEMORY
            self.text_cells[:n, :k] += (scaled(cells * free * tie) - self.text_cells[:n, :k]) / following.TEXT_MEMORY
        self.shares_gain += (
            np.log(likelihood @ free / (likelihood @ today)) - self.shares_gain
        ) / following.GAIN_MEMORY
        self.text_shares[:k] += (scaled(likelihood * free) - self.text_shares[:k]) / following.TEXT_MEMORY
        self.familiar_messages.append(self.familiarity)
        return scaled(likelihood * shares)

    def predict(self, text):
        """The plain model's prediction and `track`'s, or None before there are two classes."""
        self.score(text)
        self.behind += 1
        self.guesses = (scaled(self.of_plain * self.today), self.track()) if len(self.classes) >= 2 else None
        return self.guesses

    def learn_tie(self, z, y):
        """Returns how far the label tells of a sudden shift."""
        given_z, short = scaled(self.labelled * self.tie[z]), self.tie_credence[0]
        self.exceptions += 2 * (1 - given_z[y]) ** 2 - self.exceptions / MEMORIES[-1]
        self.tie_credence = judged(self.tie_credence, self.tie_by_memory[:, z, y])
        self.cell_counts *= (1 - 1 / MEMORIES)[:, None, None]
        self.cell_counts[:, z, y] += 1
        self.cells[z, y] += 1
        return max(self.tie_credence[0] - short, 0) * max(1 - given_z[y] / self.labelled[y], 0)

    def learn(self, text, label, value):
        """The label of the text that was predicted last."""
        self.behind = 0
        if label not in self.classes or (value and value not in self.values):
            self.classes += [label] * (label not in self.classes)
            self.values += [value] * (bool(value) and value not in self.values)
            self.score(text)
        y, z, surprise = self.classes.index(label), self.values.index(value) if value else None, 0.0
        plain, adjusted = scaled(self.of_plain * self.labelled), scaled(self.of_a * self.evidence * self.labelled)
        adagrad(self.plain_squares, self.x, {self.plain: self.plain.learn(plain, y)})
        errors = {self.a: self.a.learn(scaled(self.of_a * self.labelled * (self.tie[z] if value else 1)), y)}
        if value:
            errors[self.b] = self.b.learn(scaled(self.of_b * (self.tie @ (self.of_a * self.labelled))), z)
            surprise = self.learn_tie(z, y)
        adagrad(self.adjusted_squares, self.x, errors)
        self.of_y.learn(self.x, y)
        self.of_z.learn(self.x, z)

        earned = scaled(np.array([self.earned * adjusted[y], (1 - self.earned) * plain[y] * track.HANDICAP]))[0]
        self.earned = np.clip(earned + (1 - earned) * surprise, track.LEAST_ADJUSTED, 1 - track.LEAST_PLAIN)
        if self.guesses:
            plain_hit, hit = (int(proba.argmax() == y) for proba in self.guesses)
            self.wins, self.losses = self.wins + (hit > plain_hit), self.losses + (hit < plain_hit)
        self.class_credence = judged(self.class_credence, self.shares_by_memory[:, y])
        self.class_counts = self.class_counts * (1 - 1 / MEMORIES)[:, None] + np.eye(MOST)[y]
        self.familiar_labels.append(self.familiarity)

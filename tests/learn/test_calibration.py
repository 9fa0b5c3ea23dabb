import numpy as np
import pytest
from scipy.special import expit

from streamadj.learn import calibration
from streamadj.learn.softmax import LEAST_CURVATURE


def inputs_of(own, other):
    inputs = calibration.Inputs()
    calibration.begin(inputs, own)
    calibration.append(inputs, other)
    return inputs


def test_a_step_is_that_of_the_information_filter():
    rng, line, drift = np.random.default_rng(0), calibration.Line(), 0.01
    mean, covariance = np.array([0.0, 1.0, 0.0]), np.eye(3)
    for _ in range(50):
        x, happened, weight = np.array([1, *rng.normal(0, 3, 2)]), rng.random() < 0.5, rng.uniform(0.2, 3)
        inputs, p = inputs_of(*x[1:]), expit(mean @ x)
        assert calibration.evaluate(line, inputs) == pytest.approx(mean @ x)
        calibration.fit(line, inputs, happened, p, weight, drift)
        curvature = weight * max(p * (1 - p), LEAST_CURVATURE)
        covariance = np.linalg.inv(np.linalg.inv(covariance) + curvature * np.outer(x, x))
        mean = mean + covariance @ x * weight * (happened - p)
        covariance += drift * np.eye(3)


def test_a_line_learns_the_truth_apart_from_its_offset():
    rng, line = np.random.default_rng(0), calibration.Line()
    for n, (own, other, offset) in enumerate(rng.normal(0, 1.5, (3000, 3))):
        inputs, happened = inputs_of(own, other), rng.random() < expit(0.3 + 0.5 * own - other + offset)
        p = expit(calibration.evaluate(line, inputs) + offset)
        calibration.fit(line, inputs, happened, p, 1.0, calibration.drift_at(n))
    learned = [calibration.evaluate(line, inputs_of(*x)) for x in [(0, 0), (1, 0), (0, 1)]]
    assert learned == pytest.approx([0.3, 0.8, -0.7], abs=0.25)

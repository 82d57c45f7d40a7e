"""Jang's fourth experiment (1993): predict the chaotic Mackey-Glass series six steps ahead, with 16 rules."""

import numpy as np

import fistool


def mackey_glass(length, step=0.1, delay=17):
    """dx/dt = 0.2 x(t - 17) / (1 + x(t - 17)^10) - 0.1 x(t) from x(0) = 1.2, by Runge-Kutta, at whole times."""
    x = [0.0] * round(delay / step) + [1.2]
    for at in range(round(length / step)):
        early, late = x[at], x[at + 1]
        drives = [0.2 * past / (1 + past**10) for past in (early, (early + late) / 2, late)]
        k1 = drives[0] - 0.1 * x[-1]
        k2 = drives[1] - 0.1 * (x[-1] + step / 2 * k1)
        k3 = drives[1] - 0.1 * (x[-1] + step / 2 * k2)
        k4 = drives[2] - 0.1 * (x[-1] + step * k3)
        x.append(x[-1] + step / 6 * (k1 + 2 * k2 + 2 * k3 + k4))
    return np.array(x[round(delay / step) :: round(1 / step)])


def rows():
    """500 training and 500 checking rows: x(t - 18), x(t - 12), x(t - 6) and x(t) give x(t + 6), from t = 118."""
    X, y = fistool.lagged(mackey_glass(1123)[100:], lags=[18, 12, 6, 0], horizon=6)
    return (X[:500], y[:500]), (X[500:], y[500:])


if __name__ == "__main__":
    training, (X, y) = rows()
    start = fistool.generate(*training)
    for options in ({"method": "hybrid", "epochs": 500}, {"method": "lm"}):
        result = fistool.train(start, *training, **options)
        error = np.sqrt(np.mean((fistool.predict(result.fis, X, out_of_range="ignore") - y) ** 2))
        print(f"{options['method']}: checking RMSE {error:.5f} after {len(result.history)} epochs")

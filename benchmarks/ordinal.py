"""`ordinal_logistic` against statsmodels' OrderedModel, on 100,000 rows. Target: 10x."""

import time

import numpy as np
from statsmodels.miscmodels.ordinal_model import OrderedModel
from threadpoolctl import threadpool_limits

from bench_plugins.classifiers.ordinal import OrdinalLogistic

ROW_COUNT = 100_000
COLUMN_COUNT = 10


def main() -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROW_COUNT, COLUMN_COUNT))
    y = np.digitize(
        X @ rng.normal(size=COLUMN_COUNT) + rng.logistic(size=ROW_COUNT), [-3, 0, 2, 4, 6]
    )
    estimator = OrdinalLogistic().build(0)
    with threadpool_limits(1):
        # Use thread time: idle BLAS threads busy-wait after the dataset is generated.
        start = time.thread_time()
        estimator.fit(X, y)
        middle = time.thread_time()
        # Its default, Nelder-Mead, stops far from the maximum. The Hessian is only for intervals.
        reference_fit = OrderedModel(y, X, distr="logit").fit(
            method="bfgs", disp=False, skip_hessian=True
        )
        end = time.thread_time()
    print(f"ordinal_logistic: {middle - start:.2f} CPU s; statsmodels: {end - middle:.2f} CPU s")
    print(f"{(end - middle) / (middle - start):.0f}x as fast (target 10x)")
    max_difference = np.abs(estimator.coef_ - reference_fit.params[:COLUMN_COUNT]).max()
    print(f"largest difference in a coefficient: {max_difference:.1e} (target 1e-3)")


if __name__ == "__main__":
    main()

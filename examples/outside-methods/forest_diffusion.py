import numpy as np
from ForestDiffusion import ForestDiffusionModel as Model

import bench


class ForestDiffusion(bench.TableGenerator):
    name = "forest_diffusion"
    options: dict = {}

    def fit_table(self, table, target, seed):
        encoder = bench.Encoder(table)
        labels = table[target].cat.codes.to_numpy()
        model = Model(encoder.transform(table), label_y=labels, n_jobs=1, seed=seed, **self.options)

        def sample(n, rng):
            np.random.seed(rng.integers(2**32))  # The library draws from NumPy's global state.
            return encoder.decode(model.generate(n)[:, :-1])  # It appends the labels again.

        return sample

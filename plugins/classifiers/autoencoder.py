"""A stacked autoencoder, fine-tuned into a classifier."""

from typing import Any, Literal, override

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

import bench


class Autoencoder(bench.Classifier):
    """A network pretrained without labels on half the rows, and fine-tuned on the rest."""

    name = "autoencoder"
    short_name = "Autoencoder"
    title = "a stacked autoencoder"
    citation = (
        "Hinton GE, Salakhutdinov RR (2006). Reducing the dimensionality of data with neural "
        "networks. Science 313, 504-507.\n"
        "Jeong B, Cho H, Kim J, et al. (2020). Comparison between statistical models and machine "
        "learning methods on classification for highly imbalanced multiclass kidney data. "
        "Diagnostics 10, 415."
    )
    requires = ("jax", "equinox", "optax", "sklearn")
    typical_seconds = 1.0
    predicts_most_probable = True
    takes_categories = False

    hidden: tuple[PositiveInt, ...] = Field((50, 20, 6, 20, 50), min_length=1)
    pretrain_share: float = Field(0.5, ge=0, le=1)
    """The fraction of each class that pretraining uses. 0 skips pretraining."""
    fine_tune_on: Literal["rest", "all"] = "rest"
    """The rows that pretraining did not use, or all rows."""
    updates: PositiveInt | None = None
    """Fine-tuning updates; pretraining makes a quarter as many. Default: set by the row count."""
    batch_size: PositiveInt = 128
    learning_rate: PositiveFloat = 0.01
    alpha: NonNegativeFloat = 5.0
    """A ridge penalty on the weights, relative to the loss summed over rows."""

    @override
    def check(self) -> None:
        if self.pretrain_share == 1 and self.fine_tune_on == "rest":
            raise bench.InputError(
                "pretrain_share 1 leaves no rows to fine-tune on; add `fine_tune_on: all`.",
                key=("pretrain_share",),
            )

    @override
    def describe(self, shape: bench.TableShape) -> str:
        layer_phrase = f"hidden layers of {', '.join(map(str, self.hidden))} units"
        if not self.pretrain_share:
            return f"a neural network without pretraining ({layer_phrase})"
        row_phrase = "the rest" if self.fine_tune_on == "rest" else "all of them"
        return (
            f"{self.title} ({layer_phrase}, pretrained without labels on "
            f"{100 * self.pretrain_share:g}% of the training rows and fine-tuned on {row_phrase})"
        )

    @override
    def departures(self) -> list[str]:
        pretraining_sentence = (
            "The layers of the autoencoder were pretrained jointly rather than one at a time."
        )
        training_sentence = (
            "The cited study does not specify the activation function, optimiser or penalty of "
            "the autoencoder, so augbench's defaults were used (tanh activation)."
        )
        return (
            [pretraining_sentence, training_sentence]
            if self.pretrain_share
            else [training_sentence]
        )

    @override
    def build(self, seed: int) -> Any:
        from bench_plugins.classifiers._autoencoder_training import StackedAutoencoder

        return StackedAutoencoder(self, seed)

from pydantic import Field

from foxhunt.section import Section


class TrainingConfig(Section):
    """What every learner has. Each one's own section extends it."""

    epochs: int = Field(10, ge=1)
    """The most epochs to train a fold for."""
    learning_rate: float = Field(1e-3, gt=0)
    """AdamW's learning rate."""
    weight_decay: float = Field(0.01, ge=0)
    """AdamW's weight decay."""
    max_grad_norm: float = Field(1.0, gt=0)
    """Gradients are scaled down to this norm."""
    validation_freq: int = Field(1, ge=1)
    """Validate every so many epochs, and after the last."""
    early_validation: bool = True
    """Also validate after 8, 16, 32... updates, since overfitting can come within the first epoch."""
    patience: int = Field(3, ge=1)
    """Stop when this many validations at an epoch's end have brought nothing better."""

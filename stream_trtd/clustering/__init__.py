"""Online clustering with stable cluster ids: the learner, its state and the labelling model."""

"""The Python API: `StreamClusterer`, the `TRTD` estimator and their result types."""

"""What :func:`bbb.fit` needs and the maths does not: data, defaults, validation, checkpoints and replicas."""

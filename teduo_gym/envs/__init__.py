"""Registered envs, goal lists and train/test splits. Ground truth lives here and in `evaluation`."""

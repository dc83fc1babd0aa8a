"""From ordinary networks to Bayesian ones, and back."""

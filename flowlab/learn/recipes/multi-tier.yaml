# Xin, Goseland and Rahouti, "Multi-Class, Multi-Tier Network Intrusion Detection" (arXiv 2609.36039).
# The paper does not publish its hyperparameters. Each model runs with flowlab's own.
models:
  - random-forest
  - xgboost
  - lightgbm
  - vote
  - extra-trees
  - stacking
  - adaboost
  - logistic-regression
  - mlp
  - catboost
  - tabnet
tiers: separate
split: random
shares: [70, 15, 15]
seeds: [42]
leave_out: []
keep: [src_port]
fit_rows: 2000000
screen_columns: true
derived_inputs: false
attempted: keep
class_weights: true
search: exact
choose_by: macro-f1
ablation: [3, 4, 9]

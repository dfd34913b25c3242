# flowlab's own method: a gate and a namer, on a split that leaks nothing.
models: [xgboost]
tiers: staged
namer: extra-trees
sieve: true
novelty: true
stage: true
split: grouped
shares: [60, 20, 20]
seeds: [42]
leave_out: []
screen_columns: true
derived_inputs: true
attempted: apart
class_weights: true
search: exact
choose_by: cost
settings:
  xgboost: {trees: 300, depth: 10, learning_rate: 0.08, feature_share: 0.25, min_leaf_weight: 0.3, patience: 20}
  extra-trees: {trees: 100, depth: 30, leaves: 1000}

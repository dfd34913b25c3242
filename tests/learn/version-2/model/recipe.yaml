extends: default
models: [xgboost]
tiers: staged
split: grouped
shares: [60.0, 20.0, 20.0]
seeds: [42]
leave_out: []
screen_columns: true
derived_inputs: true
attempted: apart
class_weights: true
search: exact
choose_by: cost
namer: extra-trees
sieve: true
novelty: true
keep: []
fit_rows: 1000000
benign: []
smote: false
ablation: []
fn_cost: 10.0
fp_cost: 1.0
min_confidence: 0.7
settings:
  xgboost: {trees: 8, learning_rate: 0.5, feature_share: 0.25, patience: 20, depth: 3, min_leaf_weight: 0.3}
  lightgbm: {trees: 150, learning_rate: 0.1, feature_share: 1.0, patience: 0, leaves: 31}
  random-forest: {trees: 100, depth: 30}
  extra-trees: {trees: 5, depth: 30, leaves: 1000}
  decision-tree: {depth: 10}
  adaboost: {trees: 50, depth: 3, learning_rate: 0.5}
  logistic-regression: {epochs: 200}
  mlp: {epochs: 50, units: 128}
  catboost: {trees: 300, depth: 6, learning_rate: 0.1}
  tabnet: {epochs: 30, units: 16}

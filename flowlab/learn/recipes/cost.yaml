# "Cost-Sensitive Threshold Optimization for Network Intrusion Detection: A Per-Class Approach with XGBoost".
models: [naive-bayes, decision-tree, random-forest, xgboost]
tiers: single
split: random
shares: [60, 20, 20]
seeds: [42, 0, 7, 13, 99]
leave_out: []
keep: [src_port]
fit_rows: 2000000
screen_columns: true
derived_inputs: false
attempted: keep
class_weights: false
search: grid
choose_by: cost
fn_cost: 10
fp_cost: 1
settings:
  decision-tree: {depth: 10}
  random-forest: {trees: 100, depth: 20}
  xgboost: {trees: 500, depth: 10, learning_rate: 0.1}

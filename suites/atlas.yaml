# The protocol of the leaderboard: twelve real datasets at two training sizes. Its results ship in
# references/atlas, so a new method joins with `extends: atlas` and `reference: atlas`.
# A full run takes about 25 minutes on 2 cores. Any change here needs a new version in `name`, and a
# new stored run: see benchmarks/atlas.py.
name: atlas-v1

datasets:
  - breast_cancer
  - covid_testing
  - dermatology
  - haberman
  - heart_cleveland
  - hepatitis
  - hypothyroid
  - mammographic_mass
  - nhanes_stages
  - nhefs
  - spectf
  - uci_ckd

augmenters:
  # These balance the classes.
  - class_weight
  - random_over
  - smote
  - borderline_smote
  - adasyn
  - smote_enn
  # These keep the class proportions.
  - {use: gaussian_noise, rows: &added [500]}
  - {use: mixup, rows: *added}
  - {use: marginals, rows: *added}
  - {use: arf, rows: *added}
  # Its default, at least 2,000 updates of 500 rows, would cost several times all the others.
  - {use: ctgan, params: {updates: 1000, batch_size: 50}, rows: *added}
  - distil

classifiers:
  - logistic
  # An unpruned tree is so weak that any smoothing improves it.
  - {use: decision_tree, params: {max_depth: 4, min_samples_leaf: 5}}
  - lightgbm
  - ensemble

cv: {folds: 2, seeds: [0, 1], train_rows: [50, all]}
metrics: [roc_auc, f1_macro, brier]
quality: false
report: {bootstrap: 0}

# Every method that needs no extra, at its smallest: what a fresh install must be able to run.
datasets: [heart_cleveland]
augmenters:
  - class_weight
  - tuned_threshold
  - random_over
  - random_under
  - smote
  - borderline_smote
  - adasyn
  - smote_enn
  - smote_tomek
  - mixup
  - gaussian_noise
  - marginals
  - cart
  - arf
  - {use: ctgan, params: {updates: 5}}
  - {use: ctgan_fast, params: {updates: 5}}
  - {use: tgan, params: {updates: 5}}
  - diffusion
  - {use: distil, params: {rows: 50}}
  - imblearn.under_sampling.TomekLinks
classifiers:
  - knn
  - decision_tree
  - {use: random_forest, params: {n_estimators: 5}}
  - {use: extra_trees, params: {n_estimators: 5}}
  - {use: adaboost, params: {n_estimators: 5}}
  - {use: gradient_boosting, params: {n_estimators: 5}}
  - {use: stochastic_gradient_boosting, params: {n_estimators: 5}}
  - {use: xgboost, params: {n_estimators: 5}}
  - {use: lightgbm, params: {n_estimators: 5}}
  - {use: catboost, params: {iterations: 5}}
  - svm
  - {use: ensemble, params: {trees: 5}}
  - logistic
  - ordinal_logistic
  - {use: mlp, params: {max_iter: 5}}
cv: {folds: 2, seeds: [0]}
report: {bootstrap: 0}

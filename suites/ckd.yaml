# Do resampling, distillation or CTGAN help detect chronic kidney disease in the UCI table, and at
# what amount? About 5 to 20 minutes on 2 cores.
datasets: [uci_ckd]
preprocess: {impute: hybrid, scale: minmax}

augmenters:
  - random_under
  - smote
  - distil
  - use: ctgan
    balance: [1.0]
    rows: [200, 500, 800, 1000, 2000]
  # Controls for CTGAN's 800 rows: copies, a cheaper GAN, and columns drawn independently.
  - {use: random_over, rows: [800]}
  - {use: ctgan_fast, rows: [800]}
  - {use: marginals, rows: [800]}

classifiers:
  - {use: knn, params: {metric: manhattan}}
  - decision_tree
  - random_forest
  - extra_trees
  - adaboost
  - gradient_boosting
  - stochastic_gradient_boosting
  - xgboost
  - lightgbm
  - {use: catboost, params: {iterations: 100}} # Its default 1,000 cost more than all the others.
  - svm

cv: {folds: 5, seeds: [0, 1]}

# Study 1: does SDV's CTGAN, trained for 15,000 epochs, help detect chronic kidney disease, and
# are about 800 added rows best? One 70/30 split, as in the study.
# Needs `pip install 'sdv>=2.0,<3'`. 1 to 3 hours on 2 cores: CTGAN is fitted once on the
# training rows and once in each of the grid search's 5 inner folds.
datasets: [uci_ckd]
preprocess: {impute: hybrid, scale: minmax}

augmenters:
  - use: sdv_ctgan
    label: CTGAN (SDV)
    params: {epochs: 15000}
    rows: [200, 500, 800, 1000, 2000]

# The study gives no grids, so these are ours. Trees split on order alone, so only KNN and the SVM
# are also run unscaled.
classifiers:
  - &knn
    use: knn
    label: KNN
    params: {metric: manhattan}
    tune: {n_neighbors: [1, 3, 5, 9, 15]}
  - {<<: *knn, label: KNN unscaled, preprocess: {scale: none}}
  - &svm
    use: svm
    label: SVM
    tune: {C: [0.1, 1, 10, 100]}
  - {<<: *svm, label: SVM unscaled, preprocess: {scale: none}}
  - {use: decision_tree, label: Decision tree}
  - use: decision_tree
    label: Decision tree tuned
    tune: {criterion: [gini, entropy], max_depth: [3, 5, null], min_samples_leaf: [1, 5]}
  - {use: random_forest, label: Random forest, tune: {max_depth: [5, null]}}
  - {use: extra_trees, label: Extra trees, tune: {max_depth: [5, null]}}
  - {use: adaboost, label: AdaBoost, tune: {learning_rate: [0.5, 1.0]}}
  - {use: gradient_boosting, label: Gradient boosting, tune: {max_depth: [2, 3]}}
  - {use: stochastic_gradient_boosting, label: Stochastic GB, tune: {max_depth: [2, 3]}}
  - {use: xgboost, label: XGBoost, tune: {max_depth: [3, 6]}}
  - {use: lightgbm, label: LightGBM, tune: {num_leaves: [8, 31]}}
  - {use: catboost, label: CatBoost, params: {iterations: 100}, tune: {depth: [4, 6]}}

cv: {holdout: 0.3, seeds: [0], inner_folds: 5, aggregate: folds}
metrics: [accuracy, train_accuracy, precision, recall, f1]
timeout: 14400

report:
  detail: full # The study's overlays, violin plots, correlations and heat map.
  tables:
    - name: baseline_accuracy # The study's Table 4.
      rows: classifier
      columns: metric
      where: {method: none, metric: [train_accuracy, accuracy]}
      cell: mean
      percent: true
      caption: Training and test accuracy (%) without augmentation.
    - name: augmented_performance # Table 6, on real test rows only.
      rows: [method, classifier]
      columns: metric
      where: {method: CTGAN (SDV)}
      cell: mean
      percent: true
      caption: Performance (%) of each classifier with each amount of synthetic data.
    - name: accuracy_by_amount
      rows: classifier
      columns: method
      where: {metric: accuracy}
      cell: mean
      percent: true
      caption: Test accuracy (%) against the amount of synthetic data.

# Study 3: does TGAN beat CTGAN and SMOTE at predicting a COVID-19 test's result, does the gain
# peak at 100% added rows, and do attention and conditioning on several columns matter?
# The study's records are private; this is a real table of the same size with other columns.
# About 35 to 90 minutes on 2 cores.
datasets:
  - {use: covid_testing, max_missing: 0.3}

augmenters:
  - {use: smote, label: SMOTE, ratio: &ratios [0.25, 0.5, 0.75, 1.0, 1.2, 2.0]}
  - {use: ctgan, label: CTGAN, ratio: *ratios}
  - {use: tgan, label: TGAN, ratio: *ratios}
  - {use: tgan, label: TGAN no attention, params: {attention: false}, ratio: [1.0]}
  - {use: tgan, label: TGAN one condition, params: {condition_columns: 1}, ratio: [1.0]}

classifiers:
  - {use: logistic, label: Logistic}
  - {use: decision_tree, label: Decision tree}
  - {use: random_forest, label: Random forest, params: {n_estimators: 50}}
  - {use: svm, label: SVM}
  - {use: knn, label: KNN}
  # It trains until its loss stops falling. Large batches get there sooner.
  - use: mlp
    label: Shallow network
    params: {hidden_layer_sizes: [32], batch_size: 512, learning_rate_init: 0.01}

# The study's 10% validation set has no job here, since nothing is tuned.
cv: {holdout: 0.2, seeds: [0, 1, 2, 3, 4], aggregate: folds}
metrics: [roc_auc, accuracy, recall, f1]

report:
  latex: {columns: 2}
  tables:
    - name: logistic_performance # The study's Table 1.
      rows: method
      columns: metric
      where:
        classifier: Logistic
        method: [none, SMOTE ratio=1.0, CTGAN ratio=1.0, TGAN ratio=1.0]
        metric: [accuracy, precision, recall, f1, roc_auc]
      cell: mean
      caption: Performance of logistic regression with 100% added rows.
    - name: auc_by_ratio
      rows: amount
      columns: augmenter
      where: {augmenter: [SMOTE, CTGAN, TGAN], metric: roc_auc}
      cell: change
      caption: Change in ROC AUC by augmentation ratio.
    - name: ablation
      rows: method
      columns: metric
      where: {method: [TGAN ratio=1.0, TGAN no attention, TGAN one condition]}
      caption: Ablation of self-attention and of multi-column conditioning, with 100% added rows.

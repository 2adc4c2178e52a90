# Study 2: do SMOTE and undersampling help detect chronic kidney disease, at which balancing ratio,
# and what does sequential feature selection add once it is kept inside the folds?
# About 7 to 20 minutes on 2 cores.
datasets: [uci_ckd]

augmenters:
  # The table's own ratio is 0.6.
  - {use: smote, balance: [0.7, 0.85, 1.0]}
  - {use: random_under, balance: [0.7, 0.85, 1.0]}

classifiers:
  - {use: gradient_boosting, label: Gradient boosting}
  - {use: adaboost, label: AdaBoost}
  - {use: random_forest, label: Random forest}
  - {use: decision_tree, label: Decision tree}
  - {use: knn, label: KNN}
  - {use: svm, label: SVM}
  # The same six with selection. It takes 900 fits a fold, so these ensembles have 10 trees.
  - use: gradient_boosting
    label: Gradient boosting SFS
    params: {n_estimators: 10, learning_rate: 0.5}
    preprocess: &sfs {select: forward}
  - {use: adaboost, label: AdaBoost SFS, params: {n_estimators: 10}, preprocess: *sfs}
  - {use: random_forest, label: Random forest SFS, params: {n_estimators: 10}, preprocess: *sfs}
  - {use: decision_tree, label: Decision tree SFS, preprocess: *sfs}
  - {use: knn, label: KNN SFS, preprocess: *sfs}
  - {use: svm, label: SVM SFS, preprocess: *sfs}

cv: {folds: 5, seeds: [0], aggregate: folds}
metrics: [accuracy, recall, specificity, roc_auc]

report:
  detail: full # The study's ROC curves by classifier, confusion matrices and predicted probabilities.
  tables:
    - name: classifier_performance
      rows: classifier
      columns: metric
      where: {method: none}
      percent: true
      caption: Performance (%) without resampling, with and without sequential feature selection (SFS).
    - name: accuracy_by_ratio
      rows: classifier
      columns: [augmenter, amount]
      where: {metric: accuracy}
      cell: mean
      percent: true
      caption: Accuracy (%) by resampling method and ratio of the minority to the majority class.

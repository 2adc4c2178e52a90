# Study 4: does an autoencoder find the rare stages of kidney disease better than three plainer
# models, and does resampling, which the study left open, help them? Its 134,895 rows are private,
# so these are SIMULATED from its published marginals. About 4 to 15 minutes on 2 cores.
datasets:
  - simulated_stages
  # To use the Korean NHIS check-up file, put this in its place:
  # - use: egfr_stages
  #   label: nhis
  #   params: {path: nhis_checkup.csv, creatinine: serum_creatinine, formula: mdrd_186}
  #   missing: {waistline: [999]}
  #   plausible: {HDL_chole: {max: 2000}, LDL_chole: {max: 1000}}

augmenters:
  - class_weight
  - {use: random_under, balance: [0.1]}
  - {use: smote, balance: [0.1]}

classifiers:
  - {use: logistic, label: Multinomial}
  - {use: ordinal_logistic, label: Ordinal}
  - {use: random_forest, label: Random forest, params: {n_estimators: 10}}
  - {use: autoencoder, label: Autoencoder}

cv: {folds: 10, seeds: [0], aggregate: folds}
metrics: [recall_macro, accuracy, f1_macro, quadratic_kappa]
compare: {classifier: Random forest}

report:
  tables:
    - name: stage_performance # The study's Table 4.
      rows: [classifier, class]
      columns: metric
      where: {method: none, metric: [sensitivity, specificity, precision, f1]}
      caption: Performance for each stage, without resampling.
    - name: average_performance # Table 5, whose "micro" averages are weighted by support.
      rows: classifier
      columns: metric
      where:
        method: none
        metric: [accuracy, recall_macro, recall_weighted, precision_macro, precision_weighted, f1_macro, f1_weighted]
      cell: mean
      caption: Accuracy, and macro- and support-weighted averages over the stages, without resampling.
    - name: resampling
      rows: classifier
      columns: method
      where: {metric: recall_macro}
      caption: Macro sensitivity with each resampling method.

# Do other clinics' records help a clinic that has only 60 of its own? Each of the six clinics with
# the most positive COVID-19 tests is the local cohort in turn. About a minute on 2 cores.
datasets:
  - {use: covid_testing, label: clinical lab, keep: {clinic_name: [clinical lab]}}
  - {use: covid_testing, label: emergency dept, keep: {clinic_name: [emergency dept]}}
  - {use: covid_testing, label: picu, keep: {clinic_name: [picu]}}
  - {use: covid_testing, label: behavioral hosp, keep: {clinic_name: [behavioral hosp]}}
  - {use: covid_testing, label: line clinical lab, keep: {clinic_name: [line clinical lab-]}}
  - {use: covid_testing, label: care ntwk, keep: {clinic_name: [care ntwk]}}

dataset_defaults:
  drop: [clinic_name]

augmenters:
  # The source is every other clinic, without the patients who were also tested locally.
  - {use: transfer, params: {by: clinic_name, in_both: leave_out}}
  - smote

classifiers: [ensemble, logistic]
cv: {folds: 5, seeds: [0], train_rows: [60]}
metrics: [roc_auc, brier]
quality: false

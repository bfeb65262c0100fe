# The Codabench manifest. `fairverify bundle` checks it, and converts it for CodaLab.
version: 2
title: "Fair Face Verification Challenge"
description: Verify faces accurately and fairly.
image: pages/logo.png
terms: pages/terms.md
docker_image: codalab/codalab-legacy:py312
registration_auto_approve: false
enable_detailed_results: true
can_participants_make_submissions_public: false
auto_run_submissions: true

pages:
  - {title: Overview, file: pages/overview.md}
  - {title: Evaluation, file: pages/evaluation.md}
  - {title: Data, file: pages/data.md}

# Where a kit has no scoring_program/ folder, the installed scorer is bundled.
tasks:
  - index: 0
    name: Development pairs
    description: Score the pairs of template_dev.csv.
    scoring_program: scoring_program/
    reference_data: reference_data/dev/
  - index: 1
    name: Test pairs
    description: Score the pairs of template_test.csv.
    scoring_program: scoring_program/
    reference_data: reference_data/test/

# Times are UTC, and must keep their quotes.
phases:
  - name: Development
    description: Submit scores for template_dev.csv.
    start: "2030-01-01 00:00:00"
    end: "2030-03-01 23:59:59"
    tasks: [0]
    starting_kit: starting_kit/
    max_submissions: 100
    max_submissions_per_day: 5
    execution_time_limit: 600
  - name: Test
    description: Submit scores for template_test.csv. Your last valid submission counts.
    start: "2030-03-02 00:00:00"
    end: "2030-03-08 23:59:59"
    tasks: [1]
    max_submissions: 5
    max_submissions_per_day: 5
    execution_time_limit: 600

leaderboards:
  - title: Results
    key: results
    submission_rule: Force_Last
    primary_index: 0
    columns:
      - {title: Accuracy (AUC-ROC), key: accuracy, index: 0, sorting: desc, precision: 10}
      - {title: Bias (positive pairs), key: bias_positive, index: 1, sorting: asc, precision: 10}
      - {title: Bias (negative pairs), key: bias_negative, index: 2, sorting: asc, precision: 10}

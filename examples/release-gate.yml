# A GitHub Actions workflow that fails when a change makes the policy or the verifier worse.
# Copy it to .github/workflows. The two baselines are the summary.json files of your last release.
# Make them again when an upgrade of prostep changes a bundled model or a figure, as its CHANGELOG.md says.
# Exit status 3 means worse. Status 1 means an error, or failed calls that left rows unjudged.
name: release gate
on: pull_request

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/huggingface
            ~/.cache/prostep
          key: models-${{ hashFiles('requirements.txt', 'adapters/**') }}
          restore-keys: models-
      - run: pip install -r requirements.txt # with prostep[local]
      - name: The verifier, on steps that it was not trained on
        run: >
          prostep eval gate/labels.jsonl --verifier adapters/verifier
          --out reports/steps --against gate/steps-baseline.json
      - name: The answers
        if: ${{ !cancelled() }}
        run: >
          prostep eval gate/questions.csv --corpus notes --policy adapters/policy --verifier adapters/verifier
          --out reports/answers --against gate/answers-baseline.json
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: reports
          path: reports

# A GitHub Actions workflow that fails a pull request whose Pods would be refused.
# The secret holds a kubeconfig for the account in ../rbac.yaml.
name: preflight
on: pull_request
permissions:
  contents: read
jobs:
  preflight:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with: {go-version: stable, cache: false}
      - run: go install github.com/violation-exporter/violation-exporter/cmd/violation-exporter@latest
      # Naming the shell turns on pipefail, so that a chart that does not render fails the step.
      # Annotations name templates as helm does, so they show in the diff if the chart is in ./CHART-NAME.
      - shell: bash
        env:
          KUBECONFIG_TEXT: ${{ secrets.PREFLIGHT_KUBECONFIG }}
        run: |
          printenv KUBECONFIG_TEXT > "$RUNNER_TEMP/kubeconfig"
          helm template shop ./shop --namespace shop |
            violation-exporter preflight --kubeconfig "$RUNNER_TEMP/kubeconfig" --namespace shop --output github -

name: oddduck
config-version: 2
require-dbt-version: ">=1.10.8"  # the first that reads a test's `arguments` by default

on-run-end:
  - "{{ oddduck.print_findings(results) }}"

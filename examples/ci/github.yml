# Copy this to .github/workflows/kerndiff.yml. Put the repository and the release of kerndiff in the
# place of OWNER/kerndiff@REF. Pull requests get a minute, and each night an hour.
name: kerndiff

on:
  pull_request:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  fuzz:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: OWNER/kerndiff@REF
        with:
          arguments: mine.c --op softmax --call 'softmax(y, x, rows, cols)'
          seconds: ${{ github.event_name == 'pull_request' && 60 || 3600 }}

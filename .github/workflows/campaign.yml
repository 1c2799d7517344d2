name: Nightly fuzzing
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
permissions:
  contents: read
concurrency: campaign
jobs:
  campaign:
    runs-on: ubuntu-latest
    container:
      image: debian:12
      options: --init
    timeout-minutes: 330
    steps:
      - uses: actions/checkout@v4
      - name: Resume from last night
        uses: actions/cache/restore@v4
        with:
          path: /var/tmp/campaign
          key: campaign-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: campaign-
      - name: Install the packages and replay the committed corpus
        run: ./dev test //fuzz/...
      - run: bazel run //fuzz:campaign -- --time 4h --dir /var/tmp/campaign
      - if: always()
        uses: actions/cache/save@v4
        with:
          path: /var/tmp/campaign
          key: campaign-${{ github.run_id }}-${{ github.run_attempt }}
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: |
            /var/tmp/campaign/report
            /var/tmp/campaign/findings
      - run: bazel run //fuzz:planted

# A nightly drift in 4 shards. It needs what ../nightly/github-workflow.yml needs.
name: drift

on:
  schedule:
    - cron: "15 3 * * *"
  workflow_dispatch:

concurrency: drift

permissions:
  contents: read

jobs:
  drift:
    runs-on: self-hosted
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - name: Install jetprov
        env:
          SOURCE: ${{ vars.JETPROV_SOURCE }}
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --quiet "$SOURCE"
          echo "$RUNNER_TEMP/venv/bin" >>"$GITHUB_PATH"
      - uses: actions/cache/restore@v4
        with:
          path: .jetprov
          key: jetprov-shard-${{ matrix.shard }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: jetprov-shard-${{ matrix.shard }}-
      - name: Check for drift
        env:
          SHARD: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
          SSH_KEY: ${{ secrets.SSH_KEY }}
          VAULT_PASSWORD: ${{ secrets.VAULT_PASSWORD }}
          JETPROV_WEBHOOK: ${{ secrets.JETPROV_WEBHOOK }}
        run: |
          umask 077
          printf '%s\n' "$SSH_KEY" >"$RUNNER_TEMP/key"
          if [ -n "$VAULT_PASSWORD" ]; then
            export ANSIBLE_VAULT_PASSWORD_FILE="$RUNNER_TEMP/vault"
            printf '%s\n' "$VAULT_PASSWORD" >"$ANSIBLE_VAULT_PASSWORD_FILE"
          fi
          jetprov drift inventory.yml --shard "$SHARD/$SHARDS" --fail-on new --offline-grace 3d \
            --private-key "$RUNNER_TEMP/key" --ssh-common-args "-o UserKnownHostsFile=known_hosts" \
            --report "shard-$SHARD.json"
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: .jetprov
          key: jetprov-shard-${{ matrix.shard }}-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: shard-${{ matrix.shard }}.json
          overwrite: true

  merge:
    needs: drift
    if: always()
    runs-on: self-hosted
    steps:
      # This also clears what an earlier night left on the runner.
      - uses: actions/checkout@v4
      - name: Install jetprov
        env:
          SOURCE: ${{ vars.JETPROV_SOURCE }}
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --quiet "$SOURCE"
          echo "$RUNNER_TEMP/venv/bin" >>"$GITHUB_PATH"
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          merge-multiple: true
      - name: Merge
        run: |
          jetprov report merge shard-*.json --allow-missing -o fleet.html -o fleet.json \
            --format markdown >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: fleet
          path: fleet.*
          overwrite: true

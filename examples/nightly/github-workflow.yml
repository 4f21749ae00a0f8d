# A nightly drift check. Save it as .github/workflows/drift.yml in the private repository of your inventory.
#
# It needs inventory.yml and known_hosts in that repository, the variable JETPROV_SOURCE (what pip is to
# install), the secret SSH_KEY, and if you use them, the secrets VAULT_PASSWORD and JETPROV_WEBHOOK.
name: drift

on:
  schedule:
    - cron: "15 3 * * *"
  workflow_dispatch:

# Two runs would start from the same history, and tell the same news twice.
concurrency: drift

permissions:
  contents: read

jobs:
  drift:
    # A runner that can reach the boards.
    runs-on: self-hosted
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4

      - name: Install jetprov
        env:
          SOURCE: ${{ vars.JETPROV_SOURCE }}
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --quiet "$SOURCE"
          echo "$RUNNER_TEMP/venv/bin" >>"$GITHUB_PATH"

      # A cache is never overwritten, so each run saves its own and the next restores the newest.
      - uses: actions/cache/restore@v4
        with:
          path: .jetprov
          key: jetprov-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: jetprov-

      - name: Check for drift
        env:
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
          jetprov drift inventory.yml --fail-on new --offline-grace 3d \
            --private-key "$RUNNER_TEMP/key" --ssh-common-args "-o UserKnownHostsFile=known_hosts" \
            --report drift.html --report drift.json --report drift.md

      # Above all after a failure, or the same news would fail every night.
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: .jetprov
          key: jetprov-${{ github.run_id }}-${{ github.run_attempt }}

      - name: Show the summary
        if: always() && hashFiles('drift.md') != ''
        run: cat drift.md >>"$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: drift-${{ github.run_attempt }}
          path: drift.*

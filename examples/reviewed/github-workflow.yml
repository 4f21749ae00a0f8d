# Plans in a pull request, and applies that plan when it is merged. Save it as .github/workflows/fleet.yml in
# the private repository of your inventory.
#
# It needs inventory.yml, site.yml and known_hosts in that repository, the variable JETPROV_SOURCE (what pip is
# to install, with the extra `postgresql`), and the secrets SSH_KEY and JETPROV_STATE. Require branches to be up
# to date before they merge, or `apply` refuses a plan that another merge has outdated.
#
# A playbook can run commands on the runner, so only people whom you trust with SSH_KEY may open pull requests.
name: fleet

on:
  pull_request:
    branches: [main]
    types: [opened, synchronize, reopened, closed]

permissions:
  actions: read
  contents: read

env:
  SOURCE: ${{ vars.JETPROV_SOURCE }}
  PLAN: plan-${{ github.event.pull_request.head.sha }}

jobs:
  plan:
    if: github.event.action != 'closed'
    # A runner that can reach the boards.
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4

      - name: Install jetprov
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --quiet "$SOURCE"
          echo "$RUNNER_TEMP/venv/bin" >>"$GITHUB_PATH"

      - name: Plan
        env:
          SSH_KEY: ${{ secrets.SSH_KEY }}
          JETPROV_STATE: ${{ secrets.JETPROV_STATE }}
        run: |
          umask 077
          printf '%s\n' "$SSH_KEY" >"$RUNNER_TEMP/key"
          # 4 means that some boards are offline. The plan covers those too.
          jetprov plan inventory.yml site.yml --diff --out plan.json --report plan.md \
            --private-key "$RUNNER_TEMP/key" --ssh-common-args "-o UserKnownHostsFile=known_hosts" || [ $? = 4 ]
          cat plan.md >>"$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ env.PLAN }}
          path: plan.json
          overwrite: true

  apply:
    if: github.event.pull_request.merged
    runs-on: self-hosted
    concurrency: apply
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.merge_commit_sha }}

      - name: Install jetprov
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --quiet "$SOURCE"
          echo "$RUNNER_TEMP/venv/bin" >>"$GITHUB_PATH"

      - name: Fetch the plan that was reviewed
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh run download --name "$PLAN"

      - name: Apply
        env:
          SSH_KEY: ${{ secrets.SSH_KEY }}
          JETPROV_STATE: ${{ secrets.JETPROV_STATE }}
        run: |
          umask 077
          printf '%s\n' "$SSH_KEY" >"$RUNNER_TEMP/key"
          jetprov apply --plan plan.json --report apply.md \
            --private-key "$RUNNER_TEMP/key" --ssh-common-args "-o UserKnownHostsFile=known_hosts"

      - name: Show the summary
        if: always() && hashFiles('apply.md') != ''
        run: cat apply.md >>"$GITHUB_STEP_SUMMARY"

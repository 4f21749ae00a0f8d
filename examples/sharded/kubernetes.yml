# A nightly drift in 10 shards, and their merge an hour later.
#
# It needs an image that has jetprov and the OpenSSH client; the ConfigMap "fleet" with inventory.yml and
# known_hosts; the Secret "fleet" with the SSH key under "key"; and a ReadWriteMany claim "jetprov", on a file
# system with working locks.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: jetprov-drift
spec:
  schedule: "15 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      completionMode: Indexed
      completions: 10
      parallelism: 10
      # A shard that ran again would call its news known. One that fails stops no other.
      backoffLimitPerIndex: 0
      activeDeadlineSeconds: 3300
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: drift
              image: jetprov:0.1.0
              command: [sh, -ec]
              args:
                - |
                  shard=$((JOB_COMPLETION_INDEX + 1))
                  mkdir -p /data/shard-$shard
                  cd /data/shard-$shard
                  jetprov drift /fleet/inventory.yml --shard $shard/10 --state-dir state \
                    --private-key /secret/key --ssh-common-args "-o UserKnownHostsFile=/fleet/known_hosts" \
                    --fail-on new --offline-grace 3d --quiet --report drift.json
              env:
                - name: JETPROV_WEBHOOK
                  valueFrom: {secretKeyRef: {name: fleet, key: webhook, optional: true}}
              resources:
                requests: {cpu: "1", memory: 1200Mi}
              volumeMounts:
                - {name: fleet, mountPath: /fleet}
                - {name: secret, mountPath: /secret}
                - {name: data, mountPath: /data}
          volumes:
            - {name: fleet, configMap: {name: fleet}}
            - {name: secret, secret: {secretName: fleet, defaultMode: 0400}}
            - {name: data, persistentVolumeClaim: {claimName: jetprov}}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: jetprov-merge
spec:
  schedule: "15 4 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: merge
              image: jetprov:0.1.0
              command: [sh, -ec]
              args:
                - |
                  cd /data
                  jetprov report merge shard-*/drift.json --allow-missing -o fleet.html -o fleet.prom
              volumeMounts:
                - {name: data, mountPath: /data}
          volumes:
            - {name: data, persistentVolumeClaim: {claimName: jetprov}}

setup: |
  export GIT_AUTHOR_DATE=2020-01-01T00:00:00Z GIT_COMMITTER_DATE=2020-01-01T00:00:00Z
  git config --global user.name tests && git config --global user.email tests@example.invalid
  git init -q -b main /var/repo && cd /var/repo
  commit() { echo "$1" >file && git add file && git commit -qm "$1"; }
  commit one && git tag -am v1 v1.10 && git branch side
  for name in behind dirty forced kept switched; do git clone -q file:///var/repo /var/t/$name; done
  commit two
  echo mine | tee /var/t/{dirty,forced}/file
probes:
  checkouts: |
    for folder in /var/t/*; do
      cd $folder && echo $folder $(cat file; git rev-list HEAD; git status -sb; git remote -v)
    done
---
- {name: Clone, git: {repo: /var/repo, dest: /var/t/new}, register: cloned}
- {name: Tag, git: {repo: /var/repo, dest: /var/t/tag, version: v1.10}}
- {name: Branch, git: {repo: /var/repo, dest: /var/t/branch, version: side}}
- {name: Shallow, git: {repo: "file:///var/repo", dest: /var/t/shallow, version: main, depth: 1}}
- {name: Update, git: {repo: /var/repo, dest: /var/t/behind, version: main}, register: updated}
- {name: Commit, git: {repo: /var/repo, dest: /var/t/commit, version: "{{ cloned.after }}"}}
- {name: Switch, git: {repo: /var/repo, dest: /var/t/switched, version: "{{ cloned.after }}"}}
- {name: Changes of its own, git: {repo: /var/repo, dest: /var/t/dirty}, ignore_errors: true}
- {name: Forced, git: {repo: /var/repo, dest: /var/t/forced, force: true}}
- {name: No update, git: {repo: /var/repo, dest: /var/t/kept, update: false}}
- {name: No repository, git: {repo: /var/none, dest: /var/t/none}, ignore_errors: true}
- name: Results
  copy: {dest: /opt/results, content: "{{ [cloned.before, cloned.after, updated.before, updated.after] | to_json }}"}

setup: |
  mkdir /opt/t && cd /opt/t
  for name in a b c d e f g; do printf '[one]\nx=1\n[two]\nx=2\ny=2' >$name; done
  for name in old gone; do
    printf 'top\n# BEGIN ANSIBLE MANAGED BLOCK\nold\n# END ANSIBLE MANAGED BLOCK\nend\n' >$name
  done
---
- {name: Append, blockinfile: {path: /opt/t/a, block: "p\nq\n"}, register: added}
- {name: Update, blockinfile: {path: /opt/t/old, content: new, mode: "0600"}}
- {name: Remove, blockinfile: {path: /opt/t/gone, state: absent}, register: removed}
- {name: After, blockinfile: {path: /opt/t/b, block: z=1, insertafter: ^x=, marker: "; {mark} mine"}}
- {name: Before, blockinfile: {path: /opt/t/b, block: z=2, insertbefore: '^\[two', marker_begin: FROM, marker_end: TO}}
- {name: Top, blockinfile: {path: /opt/t/c, block: z, insertbefore: BOF, append_newline: true}}
- {name: Spaced, blockinfile: {path: /opt/t/c, block: z, marker: "# {mark}", prepend_newline: true}}
- {name: Create, blockinfile: {path: /opt/t/new/file, block: z, create: true}, register: created}
- {name: Missing, blockinfile: {path: /opt/t/none, block: z}, ignore_errors: true}
- {name: Replace all, replace: {path: /opt/t/d, regexp: '^x=(\d)$', replace: 'w=\1\1'}, register: replaced}
- {name: Replace after, replace: {path: /opt/t/e, regexp: ^x, replace: v, after: '\[two\]'}}
- {name: Replace before, replace: {path: /opt/t/f, regexp: ^x, replace: v, before: '\[two\]'}}
- {name: Replace between, replace: {path: /opt/t/g, regexp: '\d', after: two, before: y}}
- {name: No section, replace: {path: /opt/t/g, regexp: x, after: nowhere}}
- {name: Replace in nothing, replace: {path: /opt/t/none, regexp: x}, ignore_errors: true}
- name: Results
  copy: {dest: /opt/t/results, content: "{{ [added.msg, removed.msg, created.msg, replaced.msg] | to_json }}"}

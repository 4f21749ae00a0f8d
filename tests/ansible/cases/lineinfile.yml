setup: |
  mkdir /opt/t && cd /opt/t
  for name in a b c d e f g h i; do printf '# head\nPort 22\n#Port 23\nUse no\nPort 24\nlast' >$name; done
  printf 'caf\351\nx=1\n' >latin
  printf 'a=1\r\nb=2\r\n' >dos
  echo x=1 >real && ln -s real link
differs:
  "run ? file /opt/t/dos": A new line in a CRLF file ends in CRLF too.
---
- {name: Replace the last match, lineinfile: {path: /opt/t/a, regexp: ^Port, line: Port 80}, register: replaced}
- {name: Replace the first, lineinfile: {dest: /opt/t/b, regex: ^Port, line: Port 80, firstmatch: true}}
- {name: Append, lineinfile: {name: /opt/t/c, line: new, mode: 0600, owner: nvidia}, register: added}
- {name: After, lineinfile: {path: /opt/t/d, line: new, insertafter: ^#}}
- {name: Before, lineinfile: {path: /opt/t/d, line: other, regexp: ^other, insertbefore: ^Port}}
- {name: At the top, lineinfile: {path: /opt/t/d, line: top, insertbefore: BOF}}
- {name: No anchor, lineinfile: {path: /opt/t/d, line: end, insertafter: nowhere}}
- {name: Groups, lineinfile: {path: /opt/t/e, regexp: '^Use (\w+)$', line: 'Use \1 more', backrefs: true}}
- {name: No match for groups, lineinfile: {path: /opt/t/e, regexp: ^Gone, line: x, backrefs: true}}
- {name: Again and again, lineinfile: {path: /opt/t/e, regexp: '^(# head.*)$', line: '\1!', backrefs: true}}
- {name: Plain search, lineinfile: {path: /opt/t/f, search_string: "#Port", line: "#Port 1"}}
- {name: Remove matches, lineinfile: {path: /opt/t/g, regexp: Port, state: absent}, register: removed}
- {name: Remove a line, lineinfile: {path: /opt/t/g, line: Use no, state: absent}}
- {name: Remove from nothing, lineinfile: {path: /opt/t/none, line: x, state: absent}, register: nothing}
- {name: The last line has no newline, lineinfile: {path: /opt/t/h, line: last}}
- {name: Create, lineinfile: {path: /opt/t/new/deep/file, line: 35, create: true, mode: "u=rw,g=r,o="}}
- {name: Missing, lineinfile: {path: /opt/t/none, line: x}, ignore_errors: true}
- {name: A folder, lineinfile: {path: /opt/t, line: x}, ignore_errors: true}
- {name: Valid, lineinfile: {path: /opt/t/i, line: good, validate: grep -q good %s}}
- {name: Invalid, lineinfile: {path: /opt/t/i, line: bad, validate: grep -q absent %s}, ignore_errors: true}
- {name: Not UTF-8, lineinfile: {path: /opt/t/latin, regexp: ^x=, line: x=2}}
- {name: CRLF, lineinfile: {path: /opt/t/dos, line: c=3}}
- {name: Through a link, lineinfile: {path: /opt/t/link, regexp: ^x=, line: x=2}}
- name: Results
  copy:
    dest: /opt/t/results
    content: "{{ [replaced.msg, added.msg.split(' and ')[0], removed.msg, removed.found, nothing.msg] | to_json }}"

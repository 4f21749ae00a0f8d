setup: |
  mkdir -p /srv/web /etc/apt/keyrings; cd /srv/web
  echo '-----BEGIN PGP PUBLIC KEY BLOCK-----

  mDMEay6GRRYJKwYBBAHaRw8BAQdAv1yYPKMscV5tBMyjdtqbtvToXg5bK/vnRu5m
  zV8JS9O0DFRlc3Qga2V5IG9uZYiQBBMWCAA4FiEEVaWqqPMHZfSDLMUz91s+uCbR
  9kwFAmsuhkUCGwMFCwkIBwIGFQoJCAsCBBYCAwECHgECF4AACgkQ91s+uCbR9kzC
  oAEA226mY04nxOHX3XFXHXKK7ncppK5ZYkYVK9LsNz58MG0BAOnYA5ARtKvUhq+A
  /kcaBz2EL7EAttMKPEByr89ydBUG
  =jD4h
  -----END PGP PUBLIC KEY BLOCK-----' >one.asc
  echo '-----BEGIN PGP PUBLIC KEY BLOCK-----

  mDMEay6GRRYJKwYBBAHaRw8BAQdADO9CVHX5IbDeDSov8rhmHmnSleNTJ6hC8pCV
  mrYJ2Oa0DFRlc3Qga2V5IHR3b4iQBBMWCAA4FiEEBIRUsZ1o3E7W5q28xJDSW648
  k6UFAmsuhkUCGwMFCwkIBwIGFQoJCAsCBBYCAwECHgECF4AACgkQxJDSW648k6U0
  TQD9G+yeeiYNjOCqx4pm0EEiYSr+EUqOaFG2MCQpnR5ceCYA/3cxfGRW1fGed0sW
  dd/KRHEFWbpq/N9hOlJlPBwAjkcN
  =aSkm
  -----END PGP PUBLIC KEY BLOCK-----' >two.asc
  echo '-----BEGIN PGP PUBLIC KEY BLOCK-----

  mDMEay6GRRYJKwYBBAHaRw8BAQdAtui1D9XFvc+cv48SijmGybvCWs+0DZxOnpql
  Y6ahOpK0DlRlc3Qga2V5IHRocmVliJAEExYIADgWIQSAeE0J0wQ3kxWA+8febLrq
  jNMfgwUCay6GRQIbAwULCQgHAgYVCgkICwIEFgIDAQIeAQIXgAAKCRDebLrqjNMf
  g2DNAQDcZd1doyZIk4MStvpy5HoKghfJgvwy1UIy0b3xDOSu4QEA3tCgCh1yTJRN
  nZe2tybZNYpnG1NStRIvmvqNc+0bHQM=
  =17NL
  -----END PGP PUBLIC KEY BLOCK-----' >three.asc
  apt-key add three.asc; rm -f /etc/apt/trusted.gpg~; serve /srv/web 8000
probes:
  trusted: apt-key adv --list-keys --with-colons 2>/dev/null | grep ^fpr | sort
  own: apt-key --keyring /etc/apt/keyrings/own.gpg adv --list-keys --with-colons 2>/dev/null | grep ^fpr
differs:
  "run ? file /etc/apt/*.gpg": gpg adds notes of its own to a keyring, and leaves a backup. The probes compare the keys.
---
- {name: URL, apt_key: {url: "http://127.0.0.1:8000/one.asc"}}
- {name: Known id, apt_key: {id: "0xF75B3EB826D1F64C", url: "http://127.0.0.1:8000/missing.asc"}}
- {name: Own keyring, apt_key: {file: /srv/web/two.asc, keyring: /etc/apt/keyrings/own.gpg, id: "048454B19D68DC4ED6E6ADBCC490D25BAE3C93A5"}}
- {name: Remove, apt_key: {id: "80784D09D30437931580FBC7DE6CBAEA8CD31F83", state: absent}}
- {name: Not found, apt_key: {url: "http://127.0.0.1:8000/missing.asc"}, ignore_errors: true}
- {name: Not a key, apt_key: {data: nonsense}, ignore_errors: true}

input:
  urls: [https://example.com/a, https://example.com/b, https://example.com/c]
cases:
  - name: a second try is enough
    given:
      fetch[0]: {status: 200}             # items count from 0
      fetch[1]: [{status: 503}, {status: 200}]
      fetch[2]: {status: 200}
    expect:
      output: {text: All 3 links work.}

  - name: broken links are listed
    given:
      fetch[0]: [{status: 404}, {status: 404}]
      fetch[1]: {status: 200}
      fetch[2]: [{timeout: true}, {timeout: true}]
    expect:
      output:
        text: |-
          2 of 3 links are broken:
          - https://example.com/a: GET https://example.com/a answered 404 Not Found
          - https://example.com/c: it timed out after 10s

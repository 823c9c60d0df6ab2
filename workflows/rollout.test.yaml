input: {version: 1.4.0, urls: [https://eu.example.com/version, https://us.example.com/version]}
cases:
  - name: one server catches up, and the other stays behind
    given:
      servers[0]/watch/fetch: [{json: {version: 1.3.2}}, {json: {version: 1.4.0}}]
      servers[1]/watch/fetch: ["1.3.2\n", "1.3.2\n", "1.3.2\n"]
    expect:
      output: {behind: [{url: https://us.example.com/version, version: 1.3.2}]}

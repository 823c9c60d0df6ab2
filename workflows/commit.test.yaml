cases:
  - name: a good subject stays as it is
    input: {query: "feat(cli)!: drop the --old flag"}
    expect:
      path: [read]
      output: {subject: "feat(cli)!: drop the --old flag"}

  - name: three faults are mended in turn
    input: {query: Added a dark theme.}
    expect:
      path: [read, add_type, read, mend_verb, read, drop_stop, read]
      output: {subject: "feat: add a dark theme"}

  - name: an unknown type fails
    input: {query: "feature: add a dark theme"}
    expect:
      error: "`feature` is no type of commit"

  - name: a long subject fails
    input: {query: "docs: explain at very great length what a few words would have said just as well"}
    expect:
      error: keep it to 72

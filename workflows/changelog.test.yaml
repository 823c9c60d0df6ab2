input: {count: 1}
cases:
  - name: the log is sorted and written up
    given:
      log: {result: {status: 0, stdout: "1a2b3c4 Add search\n", stderr: ""}}
      sort: {result: {changes: [{section: New, line: Add search (1a2b3c4)}]}}
      write: {result: {text: "## New\n- Add search (1a2b3c4)"}}
    expect:
      path: [log, sort, write]
      asked: {log: --max-count=1, sort: 1a2b3c4 Add search, write: Add search (1a2b3c4)}

  - name: there is no repository
    given:
      log: {result: {status: 128, stdout: "", stderr: "fatal: not a git repository\n"}}
    expect:
      error: "cannot read the log: fatal: not a git repository"

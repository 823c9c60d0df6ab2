input: {query: "2.4 is out: faster search"}
cases:
  - name: nothing is posted before an answer
    given: {write: Search is faster in 2.4.}
    expect:
      status: waiting
      path: [write, approve]
      asked: {approve: Search is faster in 2.4.}

  - name: yes posts it
    given:
      write: Search is faster in 2.4.
      approve: yes
      post: {status: 200}
    expect:
      output_has: {posted: true}
      asked:
        post: {method: POST, json: {text: Search is faster in 2.4.}}

  - name: no does not
    given: {write: Search is faster in 2.4., approve: no}
    expect:
      output_has: {posted: false}

  - name: nor does a day of silence
    given:
      write: Search is faster in 2.4.
      approve: {timeout: true}
    expect:
      output_has: {posted: false}

  - name: a refusal fails the run
    given:
      write: Search is faster in 2.4.
      approve: yes
      post: {status: 403, text: invalid token}
    expect:
      error: "403 Forbidden: invalid token"

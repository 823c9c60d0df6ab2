cases:
  - name: a price comes from the quote workflow
    input: {query: "What would 2 kilos to Spain cost?"}
    given:
      sort: '{"classificationId": 1}'
      clerk:
        - calls: [{wf_quote: {kilos: 2, zone: abroad}}]
        - That costs 14.5.
      clerk/price: {data: {price: 14.5}}
    expect:
      path: [sort, hold_on, clerk]
      asked: {clerk: Sending it costs 14.5.}
      output: {reply: That costs 14.5.}

  - name: a lost parcel
    input: {query: It never came.}
    given: {sort: '{"classificationId": 2}'}
    expect: {path: [sort, lost]}

  - name: anything else
    input: {query: Nice weather.}
    given: {sort: '{"classificationId": 0}'}
    expect: {path: [sort, unclear]}

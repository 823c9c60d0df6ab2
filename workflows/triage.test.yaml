cases:
  - name: a complaint gets an apology, once a person approves
    input: {query: The mug came broken.}
    given:
      sort: {json: {kind: complaint}}
      answer/draft: I am sorry about the mug.     # a node of the called workflow
      answer/review: {json: {score: 9, advice: None.}}
      approve: yes
    expect:
      output: {kind: complaint, reply: I am sorry about the mug., needs_person: false}
      asked: {answer/draft: Be apologetic}

  - name: a refused reply goes to a person
    input: {query: The mug came broken.}
    given:
      sort: {json: {kind: complaint}}
      answer/draft: Mugs break.
      answer/review: {json: {score: 9, advice: None.}}
      approve: no
    expect:
      path: [sort, answer, approve, hand_over]
      output_has: {needs_person: true}

  - name: a question needs no approval
    input: {ticket: "0041", query: "Do you ship to Norway?"}
    given:
      sort: {json: {kind: question}}
      answer/draft: Yes, in five days.
      answer/review: {json: {score: 9, advice: None.}}
    expect:
      path: [sort, answer]
      output_has: {reply: "Yes, in five days."}

  - name: a legal matter goes to a person
    input: {query: My lawyer will be in touch.}
    given:
      sort: {json: {kind: legal}}
    expect:
      path: [sort, hand_over]
      output_has: {needs_person: true}

  - name: so does what the model cannot answer
    input: {query: "Do you ship to Norway?"}
    given:
      sort: {json: {kind: question}}
      answer/draft: {error: the model is overloaded}
    expect:
      path: [sort, answer, hand_over]
      output_has: {needs_person: true}

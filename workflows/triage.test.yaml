cases:
  - name: a complaint gets an apology
    input: {query: The mug came broken.}
    given:
      sort: {json: {kind: complaint}}
      answer/draft: I am sorry about the mug.     # a node of the called workflow
      answer/review: {json: {score: 9, advice: None.}}
    expect:
      output: {reply: I am sorry about the mug., needs_person: false}
      asked: {answer/draft: Be apologetic}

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

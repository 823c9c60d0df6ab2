input: {query: My parcel is a week late.}       # for all cases
cases:
  - name: the second draft heeds the advice
    given:                                      # what the model says, in order
      - draft: It will come.
      - review: {json: {score: 4, advice: Say sorry.}}
      - draft: I am sorry. I will trace it today.
      - review: {json: {score: 9, advice: None.}}
    expect:
      path: [draft, review, draft, review]
      output: {reply: I am sorry. I will trace it today.}
      asked:
        draft: "heed this: Say sorry."

  - name: it gives up after three drafts
    given:                                      # or node by node
      draft: [One., Two., Three.]
      review: [&poor {json: {score: 2, advice: Say more.}}, *poor, *poor]
    expect:
      error: "three drafts were not enough: Say more."

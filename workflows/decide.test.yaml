name: the judge hears both sides
input: {query: Move the team to a four-day week}
given:
  support: People rest more.
  oppose: Fridays go uncovered.
  weigh: {json: {verdict: try, because: A rota could cover Fridays.}}
expect:
  path: [begin, support, oppose, weigh]
  output_has: {verdict: try}
  asked:
    weigh: [People rest more., Fridays go uncovered.]

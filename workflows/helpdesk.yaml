# Needs a model:
#   wf run workflows/helpdesk.yaml --query "What would 2 kilos to Spain cost?"
description: Answer a customer of a parcel shop, with real prices.
inputs:
  query: string
nodes:
  sort:
    intent:
      input: "{{ input.query }}"
      intents:
        price: Asks what sending something costs
        lost: Says that a parcel has not arrived
    next:
      - hold_on if sort.intent == "price"
      - lost if sort.intent == "lost"
      - unclear
  hold_on:
    emit: Looking up the price…           # shown at once, while the run goes on
    next: clerk
  clerk:
    agent:
      system: You work in a parcel shop. Never guess a price. The zone is `home` or `abroad`.
      prompt: "{{ input.query }}"
      tools: [wf_quote]                   # quote.yaml, with its inputs as the arguments
  lost:
    text: We are sorry. Send us the tracking number, and we will trace it today.
  unclear:
    text: We can quote prices and trace parcels. Which do you need?
outputs:
  reply: "{{ previous.text }}"

#   wf run workflows/decide.yaml --query "Move the team to a four-day week"
description: Argue both sides of a proposal at once, then weigh them.
inputs:
  query: {type: string, description: The proposal}
nodes:
  begin:
    next: support & oppose                # a fork: both start now
  support:
    llm: "Give the three best reasons for this proposal: {{ input.query }}"
    next: weigh
  oppose:
    llm: "Give the three best reasons against this proposal: {{ input.query }}"
    next: weigh
  weigh:                                  # a join: it waits for both, and runs once
    llm:
      prompt: |
        Decide on this proposal: {{ input.query }}
        For it: {{ support.text }}
        Against it: {{ oppose.text }}
      schema: '{verdict: "adopt" | "try" | "reject", because: string}'
outputs:
  verdict: "{{ weigh.data.verdict }}"
  because: "{{ weigh.data.because }}"

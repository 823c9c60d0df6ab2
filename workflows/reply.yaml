#   wf run workflows/reply.yaml --query "My parcel is a week late."
description: Draft an answer to a customer, and rewrite it until a reviewer passes it.
inputs:
  query: {type: string, description: What the customer wrote}
  tone: {type: string, default: warm}
nodes:
  draft:
    llm:
      system: You answer customers of a small shop. Be {{ input.tone }} and brief, and promise nothing that you cannot know.
      prompt: |
        The customer wrote: {{ input.query }}
        {% if draft is defined and review is defined %}
        Your last draft was: {{ draft.text }}
        Rewrite it, and heed this: {{ review.data.advice }}
        {% endif %}
    next: review
  review:
    llm:
      prompt: |
        A customer wrote: {{ input.query }}
        We mean to answer: {{ draft.text }}
        Score the answer from 1 to 10, and give the one piece of advice that would help it most.
      schema: "{score: int, advice: string}"    # `review.data` has this type; a reply that breaks it is asked for again
    next:
      - exit if review.data.score >= 8
      - draft if visits.draft < 3               # `visits` bounds the cycle
      - give_up
  give_up:
    fail: "three drafts were not enough: {{ review.data.advice }}"
outputs:
  reply: "{{ draft.text }}"

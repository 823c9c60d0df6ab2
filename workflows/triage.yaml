#   wf run workflows/triage.yaml --query "Do you ship to Norway?"
description: Sort a customer's message, and let reply.yaml answer it unless a person should.
inputs:
  query: {type: string, description: What the customer wrote}
nodes:
  sort:
    llm:
      prompt: "Is this a question, a complaint, or a legal matter? {{ input.query }}"
      schema: '{kind: "question" | "complaint" | "legal"}'
    next:
      - hand_over if sort.data.kind == "legal"
      - answer
  answer:
    workflow:                             # part of the same run; `with` is checked against its inputs
      file: reply.yaml
      with:
        query: "{{ input.query }}"
        tone: "{{ 'apologetic' if sort.data.kind == 'complaint' else 'warm' }}"
    on_error: {next: hand_over}           # taken if the callee fails
  hand_over:
    set: {reply: Thank you. A colleague will write to you soon.}
outputs:
  reply: "{{ previous.reply }}"           # of whichever node came last
  needs_person: "{{ hand_over is defined }}"

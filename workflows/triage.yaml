#   wf run workflows/triage.yaml --query "Do you ship to Norway?"
# Or for each ticket of a table, and then approve the replies to complaints:
#   wf batch workflows/triage.yaml --items workflows/tickets.csv --map query=Message --id tickets --out triaged.csv
#   wf inbox
#   wf answer tickets yes
description: Sort a customer's message, and let reply.yaml answer it unless a person should.
inputs:
  ticket: {type: string?, description: Its number}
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
    next:
      - approve if sort.data.kind == "complaint"
      - exit
  approve:                                # in a batch, the other rows go on while this one waits
    ask:
      prompt: "{{ input.query }}\nSend this reply?\n{{ answer.reply }}"
      options: [yes, no]
    next:
      - exit if approve.answer == "yes"
      - hand_over
  hand_over:
    set: {reply: Thank you. A colleague will write to you soon.}
outputs:
  kind: "{{ sort.data.kind }}"
  reply: "{{ hand_over.reply if hand_over is defined else answer.reply | default('') }}"
  needs_person: "{{ hand_over is defined }}"

# Set WEBHOOK_URL to a chat's incoming webhook, in the environment or in .env, then:
#   wf run workflows/announce.yaml --query "2.4 is out: faster search"
description: Write an announcement, and post it to a chat once a person has approved it.
inputs:
  query: {type: string, description: The news}
nodes:
  write:
    llm: "Announce this to the team in two plain sentences: {{ input.query }}"
    next: approve
  approve:                                # the run stops here until `wf answer RUN yes`
    ask:
      prompt: "Post this?\n{{ write.text }}"
      options: [yes, no]
    timeout: 24h
    on_error: {output: {answer: no}}      # silence means no
    next:
      - post if approve.answer == "yes"
      - exit
  post:                                   # a POST is never repeated in silence, even after a crash
    http:
      url: "{{ secret.WEBHOOK_URL }}"     # a secret is never stored or shown
      method: POST
      json: {text: "{{ write.text }}"}
outputs:
  posted: "{{ post is defined }}"
  text: "{{ write.text }}"

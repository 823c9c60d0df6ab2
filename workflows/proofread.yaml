#   wf run workflows/proofread.yaml -i folder=docs
description: An agent mends the spelling in a folder of Markdown, and asks before each edit.
inputs:
  folder: {type: string, default: .}
workspace: "{{ input.folder }}"           # file tools reach nothing outside it
nodes:
  proofread:
    agent:                                # it calls tools until it has an answer
      prompt: |
        Read the Markdown files here, and mend their spelling. Leave code, names and style as they are.
        End with a list of what you changed.
      tools: [glob, read_file, edit_file]
      approve: [edit_file]                # each such call waits for a yes or a no
      max_steps: 40
outputs:
  changes: "{{ proofread.text }}"

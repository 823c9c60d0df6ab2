research:
  agent_config: research.yaml
  description: Turns the request into a specification, and settles what is unclear in it.
  next: [code]

code:
  agent_config: code.yaml
  description: Writes the program and its tests from SPEC.md, and mends the faults that it is told of.
  next: [refine, research]

refine:
  agent_config: refine.yaml
  description: Reviews finished code against SPEC.md, and mends small faults.
  next: [exit, code]

exit:
  description: The program meets its specification. The message is the final report to the user.
